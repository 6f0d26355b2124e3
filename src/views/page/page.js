
// Text from the plan only ever becomes text nodes and attribute values.
const data = JSON.parse(document.getElementById("data").textContent);
const byId = new Map(data.tasks.map(task => [task.id, task]));
const critical = new Set(data.criticalPath);
const byStatus = groupBy(data.tasks, task => task.status);
const CARDS_AT_ONCE = 50;
const part = id => document.getElementById(id);

function element(tag, attributes, ...children) {
  const node = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  for (const child of children.flat()) if (child) node.append(child);
  return node;
}

const span = (kind, text) => element("span", { class: kind }, text);
const dot = status => element("span", { class: "dot", "data-status": status });
const statusName = status => status[0].toUpperCase() + status.slice(1).replace("-", " ");
const moment = time => new Date(time).toLocaleString(undefined, { dateStyle: "medium", timeStyle: "short" });
const countOf = status => byStatus.get(status)?.length ?? 0;

// As of the moment the page was written: a lease may have been renewed since.
function timeLeft({ secondsLeft }) {
  const minutes = Math.floor(Math.abs(secondsLeft) / 60), hours = Math.floor(minutes / 60);
  const parts = hours >= 48 ? [[Math.floor(hours / 24), "d"]] : [[hours, "h"], [minutes % 60, "min"]];
  const length = parts.filter(([amount]) => amount).flat().join(" ") || "under 1 min";
  return `${length} ${secondsLeft < 0 ? "over" : "left"}`;
}

// The ID of a task, resource or role. A task on this page opens on click.
function link(id, withTitle) {
  const task = byId.get(id);
  if (!task) return element("span", { class: "link" }, dot(""), span("id", id));
  const attributes = { class: "link", type: "button", "data-task": id, title: statusName(task.status) };
  return element("button", attributes, dot(task.status), span("id", id), withTitle && span("clip", task.title));
}

function showOverview() {
  document.title = `${data.name} · board`;
  part("name").textContent = data.name;
  part("source").textContent = `${data.source} · as of ${moment(data.now)}`;
  const unpromoted = data.tasks.filter(task => task.unpromoted).length;
  const done = countOf("done") + unpromoted, all = data.tasks.length;
  const state = unpromoted ? `merged, ${unpromoted} to promote` : "done";
  part("progress").append(element("strong", {}, `${all ? Math.floor(100 * done / all) : 0}%`), `${done} of ${all} tasks ${state}`);
  const present = [...data.statuses].reverse().filter(countOf);
  const share = status => `${countOf(status)} ${status}`;
  part("bar").setAttribute("aria-label", present.map(share).join(", "));
  part("bar").append(...present.map(status => element("span", { "data-status": status, title: share(status), style: `flex: ${countOf(status)}` })));
  const figures = [["Ready now", `${countOf("ready")}`], ["Work left", `${data.remainingWork} units`], ["Critical path", `${data.criticalLength} units`]];
  part("figures").append(...figures.map(([name, value]) => element("div", {}, element("dt", { class: "quiet" }, name), element("dd", {}, value))));

  const list = (id, items, row, empty) => fill(part(id), items, item => element("li", {}, row(item)), empty);
  list("holders", data.holders, holder => [
    link(holder.id), span("clip", holder.claimant), span(holder.secondsLeft < 0 ? "quiet late" : "quiet", timeLeft(holder)),
  ], "Nobody holds anything.");
  list("attention", data.attention, ({ id, reason, command }) => [
    link(id), element("span", { class: "clip", title: reason }, reason), element("code", {}, command),
  ], "Nothing needs attention.");
}

// Fills a list a screenful at a time, so that a plan of any size opens at once.
function fill(list, items, rowOf, empty, from = 0) {
  const next = from + CARDS_AT_ONCE;
  const rows = items.slice(from, next).map(rowOf);
  list.append(...rows);
  if (!items.length && empty) list.append(element("li", { class: "quiet" }, empty));
  if (next < items.length) {
    const more = element("button", { class: "more", type: "button" }, `${items.length - next} more`);
    more.addEventListener("click", () => {
      more.parentNode.remove();
      fill(list, items, rowOf, empty, next)[0].querySelector("button")?.focus();
    });
    list.append(element("li", {}, more));
  }
  return rows;
}

function card(task) {
  const remarks = [task.priority < 2 && `P${task.priority}`, task.ledger === "superseded" ? "superseded" : task.size ?? "group"];
  return element("li", {}, element("button", { class: "card", type: "button", "data-task": task.id },
    element("span", { class: "top" },
      span("id clip", task.id),
      critical.has(task.id) && element("span", { class: "star", title: "On the critical path" }, "◆"),
      span("quiet", remarks.filter(Boolean).join(" · "))),
    span("title", task.title),
    task.unpromoted && span("quiet clip", "merged, to promote"),
    task.holder && element("span", { class: `held quiet${task.holder.secondsLeft < 0 ? " late" : ""}` },
      span("clip", task.holder.claimant), span("", timeLeft(task.holder)))));
}

function matching() {
  const words = part("search").value.toLowerCase().split(/\s+/).filter(Boolean);
  const [lane, label, status] = ["lane", "label", "status"].map(id => part(id).value);
  const onlyCritical = part("critical").getAttribute("aria-pressed") === "true";
  const textOf = task => task.text ??= [task.id, task.title, task.lane, task.repo, task.holder?.claimant, ...task.labels,
    ...[...task.about, ...task.handoff].map(([, text]) => text)].join(" ").toLowerCase();
  return data.tasks.filter(task => (!lane || task.lane === lane) && (!label || task.labels.includes(label))
    && (!status || task.status === status) && (!onlyCritical || critical.has(task.id))
    && words.every(word => textOf(task).includes(word)));
}

function showTasks() {
  const tasks = matching();
  const columns = groupBy(tasks, task => task.status);
  part("matches").textContent = tasks.length < data.tasks.length ? `${tasks.length} of ${data.tasks.length} tasks match.` : "";
  part("columns").replaceChildren(...data.statuses.map(status => {
    const own = columns.get(status) ?? [], list = element("ul", {});
    fill(list, own, card);
    return element("section", { class: "column", "data-status": status, "aria-label": statusName(status) },
      element("h2", {}, dot(status), statusName(status), span("quiet", `${own.length}`)), list);
  }));
  showGraph(tasks);
}

function showGraph(tasks) {
  const [picture, note] = tasks.length ? drawGraph(tasks, data.criticalPath, part("graph").clientWidth) : ["", "No tasks."];
  part("graph").replaceChildren(picture);
  part("graph-note").textContent = note;
}

function showDetails(task) {
  const table = rows => element("dl", {}, rows.filter(([, text]) => text).flatMap(([name, text]) => [element("dt", {}, name), element("dd", {}, text)]));
  const section = (title, rows, show) => (rows.length ? [element("h3", {}, title), show(rows)] : []);
  const links = ids => {
    const list = element("ul", {});
    fill(list, ids, id => element("li", {}, link(id, true)));
    return list;
  };
  const waiting = data.tasks.filter(other => other.start.includes(task.id) || other.complete.includes(task.id));
  const close = element("button", { class: "close", type: "button" }, "Close");
  close.addEventListener("click", () => part("details").close());
  part("details").replaceChildren(element("div", {}, close,
    element("p", { class: "link" }, dot(task.status), span("id", task.id), span("quiet", statusName(task.status)),
      critical.has(task.id) && span("star", "◆ critical path")),
    element("h2", { id: "details-title" }, task.title),
    table([
      ["holder", task.holder && `${task.holder.claimant}, epoch ${task.holder.epoch}, ${timeLeft(task.holder)}`],
      ["ledger", task.ledger], ["lane", task.lane], ["repository", task.repo], ["size", task.size],
      ["priority", `P${task.priority}`], ["labels", task.labels.join(", ")], ...task.about,
    ]),
    section("Handoff", task.handoff, table),
    section("History", task.history, changes => element("ol", {}, changes.map(([time, what]) => element("li", {}, element("p", { class: "quiet" }, moment(time)), what)))),
    section("Starts after", task.start, links),
    section("Completes after", task.complete, links),
    section("Needed by", waiting.map(other => other.id), links)));
  if (!part("details").open) part("details").showModal();
  close.focus();
}

// Arrow keys move between cards: up and down in a column, left and right to the nearest column that has any.
function moveFocus(event) {
  const step = { ArrowUp: [0, -1], ArrowDown: [0, 1], ArrowLeft: [-1, 0], ArrowRight: [1, 0] }[event.key];
  const columns = [...part("columns").children].map(column => [...column.querySelectorAll("button")]).filter(cards => cards.length);
  const at = columns.findIndex(cards => cards.includes(event.target));
  if (!step || at < 0) return;
  event.preventDefault();
  const cards = columns[at + step[0]] ?? columns[at];
  cards[Math.max(0, Math.min(cards.length - 1, columns[at].indexOf(event.target) + step[1]))].focus();
}

function listen() {
  const choices = { lane: data.tasks.map(task => task.lane).sort(), label: data.tasks.flatMap(task => task.labels).sort(), status: data.statuses };
  for (const [id, values] of Object.entries(choices)) {
    for (const value of new Set(values)) part(id).append(element("option", { value }, id === "status" ? statusName(value) : value));
    part(id).hidden = !values.length;
    part(id).addEventListener("change", showTasks);
  }
  part("search").addEventListener("input", showTasks);
  part("critical").addEventListener("click", ({ currentTarget: button }) => {
    button.setAttribute("aria-pressed", button.getAttribute("aria-pressed") !== "true");
    showTasks();
  });
  part("theme").addEventListener("click", () => {
    const { dataset } = document.documentElement;
    const isDark = dataset.theme ? dataset.theme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
    dataset.theme = isDark ? "light" : "dark";
  });
  document.addEventListener("click", ({ target }) => {
    const id = target.closest("[data-task]")?.dataset.task;
    if (id) showDetails(byId.get(id));
    else if (target === part("details")) part("details").close();
  });
  document.addEventListener("keydown", event => {
    if (event.key === "/" && event.target !== part("search") && !part("details").open) {
      event.preventDefault();
      part("search").focus();
    } else if ((event.key === "Enter" || event.key === " ") && event.target.matches(".node")) {
      event.preventDefault();
      showDetails(byId.get(event.target.dataset.task));
    }
  });
  part("columns").addEventListener("keydown", moveFocus);
  addEventListener("resize", () => showGraph(matching()));
}

showOverview();
listen();
showTasks();
