// The script of a report's page. It sorts and folds the tables, draws the flame graphs, and lists
// the sections. Names from the run only ever reach the page through textContent.
"use strict";

const FOLDED_ROWS = 10;
const MIN_FRAME_SHARE = 0.003; // A narrower frame is drawn only after a zoom has widened it.

function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

function count(number) {
  return number.toLocaleString("en-US");
}

// A size is written as pg_format_size() writes it, which rounds a tie to an even digit.
function size(bytes) {
  const units = ["B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"];
  let power = 0;
  while (bytes / 1024 ** power >= 1023.5) power++;
  const scaled = bytes / 1024 ** power;
  const digits = power && scaled < 99.95 ? 1 : 0;
  return `${scaled.toLocaleString("en-US", {
    minimumFractionDigits: digits, maximumFractionDigits: digits, roundingMode: "halfEven",
    useGrouping: false })} ${units[power]}`;
}

// As everywhere in pagein, a share between 0 and 1 is never rounded to 0% or to 100%.
function share(part, whole) {
  const percent = (100 * part) / whole;
  if (percent > 0 && percent < 1) return "<1%";
  return `${Math.round(percent < 100 ? Math.min(percent, 99) : percent)}%`;
}

// ---- Tables ----

// Cells without a value come last in both directions.
function sortTable(table, heading) {
  const isText = heading.matches(".name, .text");
  const present = heading.getAttribute("aria-sort");
  const rises = present ? present === "descending" : isText;
  for (const other of heading.parentNode.cells) other.removeAttribute("aria-sort");
  heading.setAttribute("aria-sort", rises ? "ascending" : "descending");

  const collator = new Intl.Collator("en", { numeric: true });
  const compare = isText ? collator.compare : (left, right) => left - right;
  const groups = Array.from(table.tBodies, (group) => {
    const cell = group.rows[0].cells[heading.cellIndex];
    return { group, key: isText ? cell.textContent : cell.dataset.value };
  });
  groups.sort((left, right) => left.key && right.key
    ? compare(left.key, right.key) * (rises ? 1 : -1)
    : !left.key - !right.key);
  for (const { group } of groups) table.append(group);
}

function makeSortable(table) {
  for (const heading of table.tHead.querySelectorAll("th:not(.bar)")) {
    const onclick = () => sortTable(table, heading);
    heading.replaceChildren(element("button", { onclick }, heading.textContent));
  }
}

function makeFoldable(table) {
  const button = element("button", { className: "unfold" });
  button.onclick = () => {
    const isFolded = table.classList.toggle("folded");
    button.textContent = isFolded
      ? `Show ${count(table.tBodies.length - FOLDED_ROWS)} more rows`
      : "Show fewer rows";
  };
  button.onclick();
  table.parentNode.after(button);
}

// ---- The flame graph ----

// Returns the root of the tree. A frame's `start` is the weight of all that lies to its left.
function unpackFlame({ names, nodes }) {
  const path = [];
  for (const [depth, name, file, weight, before] of nodes) {
    const parent = path[depth - 1];
    const sibling = parent?.children.at(-1);
    const start = sibling ? sibling.start + sibling.weight : (parent?.start ?? 0);
    path[depth] = { name: names[name], file: names[file], depth, start, weight, before, parent,
                    children: [] };
    parent?.children.push(path[depth]);
  }
  return path[0];
}

class Flame {
  constructor(section) {
    this.trees = Array.from(section.querySelectorAll("script"), (script) => {
      const data = JSON.parse(script.textContent);
      const tree = { data, root: unpackFlame(data), note: script.previousElementSibling };
      tree.button = element("button", { onclick: () => this.choose(tree) }, data.title, " ",
                            element("span", {}, size(tree.root.weight)));
      return tree;
    });
    if (this.trees.length > 1)
      this.trees[0].note.before(element("div", { className: "choices" },
                                        ...this.trees.map((tree) => tree.button)));
    this.search = element("input", { type: "search", placeholder: "Function or file",
                                     ariaLabel: "Search the flame graph",
                                     oninput: () => this.draw() });
    this.reset = element("button", { onclick: () => this.zoom(this.root) }, "Reset zoom");
    this.found = element("output");
    this.graph = element("div", { className: "graph",
                                  onmouseleave: () => this.describe(this.focus) });
    this.detail = element("p", { className: "detail" });
    section.append(element("div", { className: "tools" }, this.search, this.reset, this.found),
                   element("div", { className: "window" }, this.graph), this.detail);
    this.graph.addEventListener("keydown", (event) => {
      if (event.key === "Escape") this.zoom(this.root);
    });
    this.choose(this.trees[0]);
  }

  choose(chosen) {
    for (const tree of this.trees) {
      tree.note.hidden = tree !== chosen;
      tree.button.setAttribute("aria-pressed", tree === chosen);
    }
    this.data = chosen.data;
    this.root = this.focus = chosen.root;
    this.draw();
  }

  zoom(frame) {
    this.focus = frame;
    this.draw();
    this.graph.children[frame.depth].focus({ preventScroll: true });
  }

  // Says how much some frames weigh together. In a tree of two runs, it says so for each run.
  amount({ weight, before }) {
    const { unit, isChange, isSize } = this.data;
    if (!isChange)
      return `${(isSize ? size : count)(weight)} ${unit}, ${share(weight, this.root.weight)} of all`;
    const growth = weight - 2 * before;
    return `${count(before)} ${unit} before, ${count(weight - before)} after` +
      (growth ? ` (${growth > 0 ? "+" : ""}${count(growth)})` : "");
  }

  describe(frame) {
    this.detail.replaceChildren(element("code", {}, frame.name),
                                `${frame.file && ` in ${frame.file}`}: ${this.amount(frame)}`);
  }

  matches(frame) {
    const query = this.search.value.toLowerCase();
    return query && frame.parent &&
      (frame.name.toLowerCase().includes(query) || frame.file.toLowerCase().includes(query));
  }

  // A match below another match is already a part of that one's weight.
  addMatches(frame, sum) {
    if (this.matches(frame)) {
      sum.weight += frame.weight;
      sum.before += frame.before;
    } else {
      for (const child of frame.children) this.addMatches(child, sum);
    }
    return sum;
  }

  // The frames of one file share a hue. In a tree of two runs, colour shows the growth instead.
  paint(box, frame) {
    if (this.data.isChange) {
      const growth = (frame.weight - 2 * frame.before) / frame.weight;
      box.classList.add(growth > 0 ? "grew" : "shrank");
      box.style.setProperty("--strength", Math.sqrt(Math.abs(growth)));
    } else if (frame.file) {
      let hue = 7;
      for (const character of frame.file) hue = (hue * 31 + character.codePointAt(0)) % 359;
      box.style.setProperty("--hue", hue);
      box.style.setProperty("--strength", 0.7);
    }
  }

  box(frame) {
    const { start, weight, depth } = this.focus;
    const width = Math.min(frame.weight / weight, 1);
    const describe = () => this.describe(frame);
    const box = element("button", { onclick: () => this.zoom(frame), onmouseenter: describe,
                                    onfocus: describe, tabIndex: width < 0.02 ? -1 : 0 },
                        element("span", {}, frame.name));
    box.classList.toggle("above", frame.depth < depth);
    box.classList.toggle("match", Boolean(this.matches(frame)));
    box.style.left = `${(100 * Math.max(frame.start - start, 0)) / weight}%`;
    box.style.width = `${100 * width}%`;
    box.style.setProperty("--depth", frame.depth);
    this.paint(box, frame);
    return box;
  }

  draw() {
    const frames = [];
    for (let frame = this.focus; frame; frame = frame.parent) frames.unshift(frame);
    for (let i = this.focus.depth; i < frames.length; i++)
      frames.push(...frames[i].children.filter(
        (child) => child.weight >= MIN_FRAME_SHARE * this.focus.weight));
    this.graph.replaceChildren();
    for (const frame of frames) this.graph.append(this.box(frame));
    this.graph.style.setProperty("--rows", frames.at(-1).depth + 1);
    this.graph.classList.toggle("searching", Boolean(this.search.value));
    this.reset.disabled = this.focus === this.root;

    const sum = this.addMatches(this.root, { weight: 0, before: 0 });
    const scope = this.data.isCut ? " among the frames in this page" : "";
    this.found.textContent = !this.search.value ? ""
      : sum.weight ? `Matches${scope}: ${this.amount(sum)}` : `No match${scope}`;
    this.describe(this.focus);
  }
}

// ---- The page ----

function listSections() {
  const headings = document.querySelectorAll("main > h2, section > h2");
  if (headings.length < 4) return;
  const links = Array.from(headings, (heading, index) => {
    heading.id = `section-${index + 1}`;
    const isCommand = heading.querySelector("code");
    return element("a", { href: `#${heading.id}` },
                   isCommand ? "The run" : heading.textContent.replace(/ \(.*/, ""));
  });
  document.querySelector("header").append(element("nav", {}, ...links));
}

// The rows of a stack or of a histogram mean something only all together, and in their order.
for (const table of document.querySelectorAll("main > .table > table")) {
  makeSortable(table);
  const isHistogram = table.querySelector(".bar") && table.tBodies.length <= 4 * FOLDED_ROWS;
  if (table.tBodies.length > 1.5 * FOLDED_ROWS && !isHistogram) makeFoldable(table);
}
for (const section of document.querySelectorAll(".flame")) new Flame(section);
listSections();
