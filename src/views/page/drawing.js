"use strict";

// Up to this many tasks are drawn as labelled boxes. More become a map of dots, with one band for each lane.
const MAX_BOXES = 60;
const MAX_DOTS = 2500;

function shape(tag, attributes, ...children) {
  const node = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.append(...children);
  return node;
}

function groupBy(items, keyOf) {
  const groups = new Map();
  for (const item of items) {
    if (!groups.has(keyOf(item))) groups.set(keyOf(item), []);
    groups.get(keyOf(item)).push(item);
  }
  return groups;
}

function byLevel(tasks) {
  return [...groupBy(tasks, task => task.level)].sort((a, b) => a[0] - b[0]).map(([, column]) => column);
}

// Each column is ordered by where its prerequisites stand, which untangles most edges.
function layOutBoxes(tasks, room) {
  const columns = byLevel(tasks);
  const gap = 40, pitch = 54;
  const box = Math.max(132, Math.min(210, (room - 8 + gap) / columns.length - gap));
  const height = Math.max(...columns.map(column => column.length)) * pitch;
  const places = new Map();
  columns.forEach((column, at) => {
    const pull = task => {
      const before = [...task.start, ...task.complete].filter(id => places.has(id));
      return before.length ? before.reduce((sum, id) => sum + places.get(id).y, 0) / before.length : height;
    };
    const top = (height - (column.length - 1) * pitch) / 2;
    column.sort((a, b) => pull(a) - pull(b));
    column.forEach((task, row) => places.set(task.id, { x: 4 + box / 2 + at * (box + gap), y: top + row * pitch }));
  });
  return { places, reach: box / 2, width: columns.length * (box + gap) - gap + 8, height, backdrop: [] };
}

function layOutDots(tasks, room) {
  const columns = byLevel(tasks);
  const columnOf = new Map(columns.map((column, at) => [column[0].level, at]));
  const margin = 140, pitch = 11;
  const step = Math.max(2 * pitch, (room - margin - 8) / columns.length);
  const abreast = Math.max(1, Math.floor(step / pitch * 0.8));
  const width = margin + columns.length * step;
  const meanLevel = lane => lane.reduce((sum, task) => sum + task.level, 0) / lane.length;
  const lanes = [...groupBy(tasks, task => task.lane).values()].sort((a, b) => meanLevel(a) - meanLevel(b));
  const places = new Map(), backdrop = [];
  let top = 0;
  lanes.forEach((lane, at) => {
    const cells = byLevel(lane);
    const rowsOf = cell => Math.ceil(cell.length / abreast);
    const height = Math.max(...cells.map(rowsOf)) * pitch + 10;
    if (at % 2 === 0) backdrop.push(shape("rect", { class: "band", y: top, width, height, rx: 5 }));
    backdrop.push(shape("text", { class: "band-name", x: 8, y: top + height / 2 + 4 }, shorten(lane[0].lane, 22)));
    for (const cell of cells) {
      const across = Math.min(abreast, cell.length);
      cell.forEach((task, nth) => places.set(task.id, {
        x: margin + (columnOf.get(task.level) + 0.5) * step + (nth % across - (across - 1) / 2) * pitch,
        y: top + height / 2 + (Math.floor(nth / across) - (rowsOf(cell) - 1) / 2) * pitch,
      }));
    }
    top += height;
  });
  return { places, reach: 0, width, height: top, backdrop };
}

// A wide character takes the room of two.
function shorten(text, room) {
  let kept = "";
  for (const character of text) {
    room -= character.codePointAt(0) > 0x2e7f ? 2 : 1;
    if (room < 0) return kept.trimEnd() + "…";
    kept += character;
  }
  return kept;
}

// Returns the picture of `tasks` and a sentence about it.
function drawGraph(tasks, criticalPath, room) {
  const critical = new Set(criticalPath);
  const urgency = task => (critical.has(task.id) ? 0 : task.status === "done" ? 2 : 1);
  const shown = tasks.length > MAX_DOTS
    ? [...tasks].sort((a, b) => urgency(a) - urgency(b) || a.level - b.level).slice(0, MAX_DOTS)
    : tasks;
  const asBoxes = shown.length <= MAX_BOXES;
  const { places, reach, width, height, backdrop } = (asBoxes ? layOutBoxes : layOutDots)(shown, room);
  const picture = shape("svg", { class: asBoxes ? "boxes" : "map", width, height, role: "group" }, ...backdrop);

  const edgesAt = new Map(shown.map(task => [task.id, []]));
  const connect = (from, to, kind) => {
    if (!places.has(from) || !places.has(to)) return;
    const [a, b] = [places.get(from), places.get(to)].sort((one, other) => one.x - other.x);
    const [left, right] = [a.x + reach, b.x - (a.x === b.x ? -reach : reach)];
    const bend = (left + right) / 2 + (a.x === b.x ? 24 : 0);
    const edge = shape("path", { class: `edge ${kind}`, d: `M${left} ${a.y}C${bend} ${a.y} ${bend} ${b.y} ${right} ${b.y}` });
    picture.append(edge);
    for (const end of [from, to]) edgesAt.get(end).push(edge);
  };
  for (const kind of ["start", "complete"]) {
    for (const task of shown) task[kind].forEach(other => connect(other, task.id, kind));
  }
  criticalPath.slice(1).forEach((id, at) => connect(criticalPath[at], id, "critical"));

  for (const task of shown) {
    const { x, y } = places.get(task.id);
    const name = `${task.id}: ${task.title} (${task.status})`;
    const marks = asBoxes
      ? [
        shape("rect", { x: -reach, y: -21, width: 2 * reach, height: 42, rx: 8 }),
        shape("text", { class: "id", x: 9 - reach, y: -4 }, shorten(task.id, (2 * reach - 22) / 6.4)),
        shape("text", { x: 9 - reach, y: 12 }, shorten(task.title, (2 * reach - 22) / 5.9)),
      ]
      : [shape("circle", { r: 4.6 })];
    const node = shape("g", {
      class: critical.has(task.id) ? "node critical" : "node",
      transform: `translate(${x} ${y})`,
      "data-task": task.id,
      "data-status": task.status,
      role: "button",
      "aria-label": name,
      // Thousands of tab stops would trap the keyboard. The columns reach every task.
      tabindex: asBoxes ? 0 : -1,
    }, shape("title", {}, name), ...marks);
    for (const [event, isNear] of [["pointerenter", true], ["focusin", true], ["pointerleave", false], ["focusout", false]]) {
      node.addEventListener(event, () => edgesAt.get(task.id).forEach(edge => edge.classList.toggle("near", isNear)));
    }
    picture.append(node);
  }
  const note = asBoxes ? "Work flows from left to right."
    : shown.length < tasks.length ? `${shown.length} of ${tasks.length} tasks, the critical path first. Filter to see others.`
    : `One dot for each task, by lane, flowing left to right. Filter to ${MAX_BOXES} or fewer to see titles.`;
  return [picture, note];
}
