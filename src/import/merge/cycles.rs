//! Picks the edges to give up so that a graph has no cycle.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

/// How readily an arc is given up.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Hold {
    Fixed,
    Firm,
    Loose,
}

/// `waiter` comes after `need`.
#[derive(Clone, Copy)]
pub struct Arc {
    pub waiter: usize,
    pub need: usize,
    pub hold: Hold,
}

/// For each arc, whether it has to go. Only arcs on a cycle do, and never a fixed one.
pub fn broken(vertices: usize, arcs: &[Arc]) -> Vec<bool> {
    let mut leaving = vec![Vec::new(); vertices];
    arcs.iter().for_each(|arc| leaving[arc.need].push(*arc));
    let component = components(&leaving);
    let is_cyclic = |arc: &Arc| component[arc.waiter] == component[arc.need];

    // A topological sort that, when stuck, takes the vertex whose unmet needs matter least.
    let mut unmet = vec![[0_usize; 3]; vertices];
    arcs.iter().filter(|arc| is_cyclic(arc)).for_each(|arc| unmet[arc.waiter][arc.hold as usize] += 1);
    let entry = |vertex: usize, unmet: [usize; 3]| Reverse((unmet.map(|count| count > 0), vertex));
    let on_cycles = (0..vertices).filter(|&vertex| unmet[vertex] != [0; 3]);
    let mut queue: BinaryHeap<_> = on_cycles.map(|vertex| entry(vertex, unmet[vertex])).collect();
    let mut position = vec![usize::MAX; vertices];
    let mut placed = 0;
    while let Some(Reverse((_, vertex))) = queue.pop() {
        if position[vertex] == usize::MAX {
            (position[vertex], placed) = (placed, placed + 1);
            for arc in leaving[vertex].iter().filter(|arc| is_cyclic(arc)) {
                unmet[arc.waiter][arc.hold as usize] -= 1;
                queue.push(entry(arc.waiter, unmet[arc.waiter]));
            }
        }
    }
    let is_broken = |arc: &Arc| arc.hold != Hold::Fixed && is_cyclic(arc) && position[arc.waiter] <= position[arc.need];
    arcs.iter().map(is_broken).collect()
}

/// Names each vertex's strongly connected component, by Tarjan's method without recursion.
fn components(leaving: &[Vec<Arc>]) -> Vec<usize> {
    const NONE: usize = usize::MAX;
    let [mut number, mut low, mut component] = [(); 3].map(|()| vec![NONE; leaving.len()]);
    let (mut open, mut path, mut count) = (Vec::new(), Vec::new(), 0);
    for root in 0..leaving.len() {
        path.extend((number[root] == NONE).then_some((root, 0)));
        while let Some((vertex, next)) = path.pop() {
            if number[vertex] == NONE {
                (number[vertex], low[vertex], count) = (count, count, count + 1);
                open.push(vertex);
            }
            match leaving[vertex].get(next).map(|arc| arc.waiter) {
                Some(other) if number[other] == NONE => path.extend([(vertex, next), (other, 0)]),
                Some(other) => {
                    if component[other] == NONE {
                        low[vertex] = low[vertex].min(low[other]);
                    }
                    path.push((vertex, next + 1));
                }
                None if low[vertex] == number[vertex] => {
                    while let Some(member) = open.pop_if(|member| number[*member] >= number[vertex]) {
                        component[member] = vertex;
                    }
                }
                None => {}
            }
        }
    }
    component
}
