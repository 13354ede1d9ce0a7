// Text from a binary reaches the page only as text nodes and attribute values, never as markup.
// Only the rows in view exist as elements, so the number of kernels does not matter.
"use strict";

const ROW_HEIGHT = 42;
const byId = (id) => document.getElementById(id);
const data = JSON.parse(byId("data").textContent);
const text = (index) => data.texts[index];

/** The kernels, worst first. Texts are indices into `data.texts`; null is unknown. */
const kernels = data.kernels.map(([texts, counts, flags, chart, explanation]) => {
  const [name, label, symbol, file, place, target, limit, step, remark] = texts;
  const [vgprs, agprs, sgprs, lds, scratch, vgprSpills, sgprSpills, code, waves, maxWaves] = counts;
  const [dynamicStack, dynamicLds, unlinked] = [1, 2, 4].map((bit) => (flags & bit) !== 0);
  return {
    name, label, symbol, file, place, target, limit, step, remark, chart, explanation, dynamicStack, dynamicLds, unlinked,
    vgprs, agprs, sgprs, lds, scratch, vgprSpills, sgprSpills, code, waves, maxWaves,
  };
});
const hasOneFile = kernels.every((kernel) => kernel.file === kernels[0].file);

function fill(node, attributes, children) {
  for (const [key, value] of Object.entries(attributes)) node.setAttribute(key, value);
  node.append(...children);
  return node;
}
const html = (tag, attributes = {}, ...children) => fill(document.createElement(tag), attributes, children);
const svg = (tag, attributes, ...children) => fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

// Searching.

/** Whether every `*` follows a type within brackets, as in `scan<float*>`, and so is no wildcard. */
function hasOnlyPointers(word) {
  const isPointer = (at) => {
    const before = word.slice(0, at).replace(/\*+$/, "");
    const isInside = before.split(/[<(]/).length > before.split(/[>)]/).length;
    return isInside && /(\b[a-z_]\w*|>)$/.test(before) && /[,)>*&]/.test(word[at + 1] ?? "");
  };
  return !word.includes("?") && [...word.matchAll(/\*/g)].every((star) => isPointer(star.index));
}

/** A test for one word, as `--name` has it, in lower case. It takes each piece at its first place. */
function matcher(word) {
  if (hasOnlyPointers(word)) return (each) => each.includes(word);
  const pieces = word.split("*").map((piece) => new RegExp(piece.replace(/[^\w?]/g, "\\$&").replaceAll("?", "."), "g"));
  return (each) => {
    let from = 0;
    return pieces.every((piece) => ((piece.lastIndex = from), piece.test(each) && ((from = piece.lastIndex), true)));
  };
}

let lowerTexts;

/** Each word must be in the name, the symbol, the target or, if there are several, the file's name. */
function searchFor(query) {
  const terms = query.toLowerCase().split(/\s+/).filter(Boolean);
  if (terms.length) lowerTexts ??= data.texts.map((each) => each.toLowerCase());
  const tests = terms.map(matcher).map((matches) => {
    const hits = lowerTexts.map(matches);
    const isInFile = (k) => hits[k.file] && !hasOneFile && matches(lowerTexts[k.file].replace(/^[^(]*\//, ""));
    return (k) => hits[k.name] || hits[k.symbol] || hits[k.target] || isInFile(k);
  });
  return (kernel) => tests.every((test) => test(kernel));
}

// The table.

const words = (title, key, style = "") => ({ title, key, isText: true, style: () => style, show: (k) => [text(k[key])] });
/** A `+` marks a figure that a launch or a link can raise. */
const count = (title, key, canGrow = (k) => k.unlinked) => ({ title, key, style: () => "number", show: (k) => [k[key] ?? "–", canGrow(k) ? "+" : ""] });
const spills = (title, key) => ({ ...count(title, key, () => false), style: (k) => (k[key] ? "number bad" : "number") });
const usesScratch = (k) => k.scratch > 0 || k.dynamicStack;
const meter = (k) => html("span", { class: "meter" }, html("span", { style: `width:${(100 * k.waves) / k.maxWaves}%` }));
const COLUMNS = [
  words("Kernel", "label", "name"),
  words("File", "file", "faint"),
  words("Target", "target"),
  count("VGPRs", "vgprs"),
  count("AGPRs", "agprs"),
  count("SGPRs", "sgprs"),
  count("LDS", "lds", (k) => k.unlinked || k.dynamicLds),
  count("Scratch", "scratch", (k) => k.unlinked || k.dynamicStack),
  spills("VGPR spills", "vgprSpills"),
  spills("SGPR spills", "sgprSpills"),
  count("Code", "code", () => false),
  { ...count("Waves", "waves"), lowFirst: true, show: (k) => (k.waves ? [`${k.waves}/${k.maxWaves}`, meter(k)] : ["–"]) },
  words("Limit", "limit"),
];
const KINDS = {
  "All kernels": () => true,
  "With spills": (k) => k.vgprSpills > 0 || k.sgprSpills > 0,
  "With scratch": usesScratch,
  "Below full occupancy": (k) => k.waves < k.maxWaves,
};

let order = { column: undefined, ascending: false };
let ordered = kernels;
let shown = kernels;
let chosen;
let textRanks;

function drawRows() {
  const { scrollTop, clientHeight } = byId("table");
  const first = Math.max(0, Math.floor(scrollTop / ROW_HEIGHT) - 5);
  const rows = shown.slice(first, first + Math.ceil(clientHeight / ROW_HEIGHT) + 10).map((kernel, offset) => {
    const cells = COLUMNS.map((column) => {
      const hint = column.isText ? { title: text(kernel[column.key]) } : {};
      return html("div", { role: "gridcell", class: column.style(kernel), ...hint }, ...column.show(kernel));
    });
    const place = { id: `row${first + offset}`, "aria-rowindex": first + offset + 2, style: `top:${(first + offset) * ROW_HEIGHT}px` };
    const row = html("div", { class: "row", role: "row", "aria-selected": kernel === chosen, ...place }, ...cells);
    row.onclick = () => choose(kernel);
    return row;
  });
  byId("body").replaceChildren(...rows);
}

/** Applies the controls, and chooses `wanted` if it is still shown, else the first row. */
function filter(wanted) {
  const [isFound, target, isOfKind] = [searchFor(byId("search").value), byId("target").value, KINDS[byId("kind").value]];
  shown = ordered.filter((k) => (!target || text(k.target) === target) && isOfKind(k) && isFound(k));
  byId("count").textContent = `${shown.length.toLocaleString("en")} of ${kernels.length.toLocaleString("en")} kernels`;
  byId("body").style.height = `${shown.length * ROW_HEIGHT}px`;
  byId("table").setAttribute("aria-rowcount", shown.length + 1);
  byId("table").scrollTop = 0;
  choose(shown.includes(wanted) ? wanted : shown[0]);
}

function rankTexts() {
  const ranks = new Uint32Array(data.texts.length);
  const order = [...data.texts.keys()].sort((a, b) => (text(a) < text(b) ? -1 : 1));
  order.forEach((index, rank) => (ranks[index] = rank));
  return ranks;
}

/** Without a column, the worst kernel is first. */
function sortBy(column, ascending) {
  order = { column, ascending };
  COLUMNS.forEach((each, at) => {
    const header = byId("head").children[at];
    if (each === column) header.setAttribute("aria-sort", ascending ? "ascending" : "descending");
    else header.removeAttribute("aria-sort");
  });
  if (column?.isText) textRanks ??= rankTexts();
  const value = column?.isText ? (k) => textRanks[k[column.key]] : (k) => k[column.key] ?? -1;
  ordered = column ? kernels.slice().sort((a, b) => (ascending ? value(a) - value(b) : value(b) - value(a))) : kernels;
}

function moveChoice(event) {
  const page = Math.floor(byId("table").clientHeight / ROW_HEIGHT) - 1;
  const distance = { ArrowDown: 1, ArrowUp: -1, PageDown: page, PageUp: -page, End: Infinity, Home: -Infinity }[event.key];
  if (!distance || !chosen) return;
  event.preventDefault();
  if (distance === -1 && chosen === shown[0]) return byId("search").focus();
  choose(shown[Math.max(0, Math.min(shown.length - 1, shown.indexOf(chosen) + distance))]);
}

// The address holds the view, so that a reload, a link and the Back button all give it again.

const hashes = [];
const hashOf = (index) => (hashes[index] ??= [...text(index)].reduce((sum, c) => Math.imul(sum ^ c.codePointAt(0), 16777619), 2166136261));
/** Stays the same in the report of a later build, unlike a kernel's position. */
const idOf = (k) => ([k.symbol, k.target, k.file, k.place].reduce((sum, index) => Math.imul(sum, 31) + hashOf(index), 0) >>> 0).toString(36);
let rewriting;

function writeAddress() {
  const sort = order.column && `${order.ascending ? "" : "-"}${order.column.key}`;
  const kind = byId("kind").selectedIndex > 0 && byId("kind").value;
  const view = { search: byId("search").value, target: byId("target").value, kind, sort, kernel: chosen && idOf(chosen) };
  const write = () => history.replaceState(null, "", `#${new URLSearchParams(Object.entries(view).filter(([, value]) => value))}`);
  // Browsers refuse or ignore changes that come too fast, as they do while a key is held.
  clearTimeout(rewriting);
  rewriting = setTimeout(write, 300);
  try {
    write();
  } catch {}
}

function readAddress() {
  const view = new URLSearchParams(location.hash.slice(1));
  byId("search").value = view.get("search") ?? "";
  for (const id of ["target", "kind"]) {
    byId(id).value = view.get(id);
    if (byId(id).selectedIndex < 0) byId(id).selectedIndex = 0;
  }
  const sort = view.get("sort") ?? "";
  sortBy(COLUMNS.find((column) => column.key === sort.replace("-", "")), !sort.startsWith("-"));
  filter(view.has("kernel") && kernels.find((kernel) => idOf(kernel) === view.get("kernel")));
}

// The chosen kernel.

/** `steps` holds the most VGPRs for each number of waves; `ceiling` is what all else allows. */
function drawChart(kernel, [steps, ceiling]) {
  const [width, height, left, right, top, bottom] = [470, 176, 26, 14, 26, 22];
  const most = Math.max(steps.at(-1)[0], kernel.vgprs);
  const x = (vgprs) => left + ((width - left - right) * vgprs) / most;
  const y = (waves) => height - bottom - ((height - bottom - top) * waves) / kernel.maxWaves;
  const across = (waves, style) => svg("line", { class: style, x1: x(0), x2: x(most), y1: y(waves), y2: y(waves) });
  const write = (label, atX, atY, anchor, style = "") => svg("text", { x: atX, y: atY, "text-anchor": anchor, class: style }, label);
  const here = `${kernel.vgprs} VGPRs, ${kernel.waves} ${kernel.waves === 1 ? "wave" : "waves"}`;
  const chart = svg("svg", { viewBox: `0 0 ${width} ${height}`, role: "img", "aria-label": here });
  for (let waves = 0; waves <= kernel.maxWaves; waves += kernel.maxWaves > 10 ? 4 : 2) {
    chart.append(across(waves, "grid"), write(waves, left - 6, y(waves) + 4, "end"));
  }
  for (let part = 0; part <= 8; part++) chart.append(write(Math.round((most * part) / 8), x((most * part) / 8), height - 6, "middle"));
  chart.append(svg("path", { class: "steps", d: `M${x(0)} ${y(steps[0][1])}` + steps.map(([vgprs, waves]) => `V${y(waves)}H${x(vgprs)}`).join("") }));
  if (ceiling < kernel.maxWaves) chart.append(across(ceiling, "ceiling"));
  // No word stands inside the plot, where a line could cross it.
  const anchor = ["start", "middle", "end"][Math.min(2, Math.floor((3 * kernel.vgprs) / most))];
  chart.append(
    svg("line", { class: "grid", x1: x(kernel.vgprs), x2: x(kernel.vgprs), y1: top - 8, y2: y(kernel.waves) }),
    svg("circle", { class: "here", cx: x(kernel.vgprs), cy: y(kernel.waves), r: 5 }),
    write(here, x(kernel.vgprs), top - 14, anchor, "here"),
  );
  return chart;
}

const colour = (index) => `background:hsl(${(212 + index * 67) % 360} 58% 56%)`;

/** A section of `gfxlink why`: a chain of calls, or the LDS map, whose lines have a `span`. */
function drawSection({ title, lines, remarks }, kernel) {
  const blocks = [];
  const rows = lines.map(({ name, place, amount, span }) => {
    const paint = span && colour(blocks.length);
    if (span) {
      const [start, size] = span.map((bytes) => (100 * bytes) / Math.max(kernel.lds, 1));
      blocks.push(html("div", { title: `${name}: ${amount}`, style: `left:${start}%;width:${size}%;${paint}` }));
    }
    const swatch = span ? html("span", { class: "swatch", style: paint }) : "";
    const cells = [html("td", { class: "name", style: "white-space:pre-wrap" }, swatch, name), html("td", { class: "faint" }, place), html("td", { class: "number" }, amount)];
    return html("tr", {}, ...cells);
  });
  const map = blocks.length ? html("div", { class: "map" }, ...blocks) : "";
  return [html("h3", {}, title), map, html("table", {}, ...rows), ...remarks.map((remark) => html("p", { class: "faint" }, remark))];
}

function copyButton(what, content) {
  const button = html("button", {}, `Copy ${what}`);
  button.onclick = async () => {
    getSelection().selectAllChildren(content);
    // Only a page from a file or over HTTPS has the clipboard; the selection serves the others.
    const written = navigator.clipboard?.writeText(content.textContent).then(() => true, () => false);
    button.textContent = (await written) || document.execCommand("copy") ? `Copied the ${what}` : `Selected the ${what}`;
  };
  return button;
}

function describe(kernel) {
  const [name, symbol] = [html("h2", {}, text(kernel.name)), html("p", { id: "symbol", class: "name" }, text(kernel.symbol))];
  const place = [text(kernel.file), text(kernel.place)].filter(Boolean).join(": ");
  const parts = [name, copyButton("name", name), copyButton("symbol", symbol), html("p", { class: "faint" }, `${text(kernel.target)} in ${place}`)];
  if (kernel.chart !== null) {
    const chart = data.charts[kernel.chart];
    const step = text(kernel.step) && `: ${text(kernel.step)}`;
    const verdict = text(kernel.limit) ? `Limited by ${text(kernel.limit)}${step}.` : "Occupancy is at the processor's maximum.";
    const legend = chart[1] < kernel.maxWaves ? html("p", { class: "faint" }, "The dashed line is the limit that LDS, SGPRs and the workgroup set.") : "";
    const launch = kernel.dynamicLds ? " LDS that the launch adds can lower it." : "";
    parts.push(html("h3", {}, "Waves per SIMD against VGPRs"), drawChart(kernel, chart), legend, html("p", {}, verdict, launch));
  }
  if (kernel.explanation !== null) parts.push(...data.explanations[kernel.explanation].flatMap((section) => drawSection(section, kernel)));
  if (text(kernel.remark)) parts.push(html("h3", {}, "No call chains"), html("p", { id: "remark" }, text(kernel.remark)));
  return [...parts, html("h3", {}, "Symbol"), symbol];
}

/** Shows a kernel in the pane, and brings its row into view. */
function choose(kernel) {
  const [table, at] = [byId("table"), Math.max(0, shown.indexOf(kernel))];
  chosen = kernel;
  byId("detail").replaceChildren(...(kernel ? describe(kernel) : ["No kernel matches."]));
  byId("detail").scrollTop = 0;
  table.scrollTop = Math.min(at * ROW_HEIGHT, Math.max(table.scrollTop, (at + 2) * ROW_HEIGHT - table.clientHeight));
  table.setAttribute("aria-activedescendant", kernel ? `row${at}` : "");
  drawRows();
  writeAddress();
}

// Start.

document.title = `Kernels of ${data.title}`;
byId("title").textContent = data.title;
byId("incomplete").hidden = data.complete;
byId("unlinked").hidden = !kernels.some((kernel) => kernel.unlinked);
byId("table").classList.toggle("one-file", hasOneFile);
for (const column of COLUMNS) {
  const header = html("div", { role: "columnheader", class: column.isText ? "" : "number" }, html("button", {}, column.title));
  header.onclick = () => {
    sortBy(column, order.column === column ? !order.ascending : Boolean(column.isText || column.lowFirst));
    filter();
  };
  byId("head").append(header);
}
for (const target of [...new Set(kernels.map((k) => text(k.target)))].sort()) byId("target").append(html("option", {}, target));
for (const kind of Object.keys(KINDS)) byId("kind").append(html("option", {}, kind));
for (const id of ["search", "target", "kind"]) byId(id).oninput = () => filter(chosen);
byId("search").onkeydown = (event) => {
  if (event.key !== "ArrowDown" && event.key !== "Enter") return;
  event.preventDefault();
  byId("table").focus();
};
byId("table").onscroll = window.onresize = drawRows;
byId("table").onkeydown = moveChoice;
// A browser may fill in the controls by itself after a page has loaded.
window.onhashchange = window.onpageshow = readAddress;
readAddress();
