// Text from a binary reaches the page only as text nodes and attribute values, never as markup.
// Only the rows in view exist as elements, so the number of kernels does not matter.
"use strict";

const ROW_HEIGHT = 26;
const byId = (id) => document.getElementById(id);
const data = JSON.parse(byId("data").textContent);
const text = (index) => data.texts[index];

/** The kernels, worst first. Texts are indices into `data.texts`; null is unknown. */
const kernels = data.kernels.map(([texts, counts, dynamicStack, chart, story]) => {
  const [name, shortName, symbol, file, target, limit, step] = texts;
  const [vgprs, agprs, sgprs, lds, scratch, spills, code, waves, maxWaves] = counts;
  return { name, shortName, symbol, file, target, limit, step, vgprs, agprs, sgprs, lds, scratch, spills, code, waves, maxWaves, dynamicStack, chart, story };
});

function fill(node, attributes, children) {
  for (const [key, value] of Object.entries(attributes)) node.setAttribute(key, value);
  node.append(...children);
  return node;
}
const html = (tag, attributes = {}, ...children) => fill(document.createElement(tag), attributes, children);
const svg = (tag, attributes, ...children) => fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

// The table.

const label = (title, key, style = "") => ({ title, key, isText: true, style: () => style, show: (k) => [text(k[key])] });
const count = (title, key) => ({ title, key, style: () => "number", show: (k) => [k[key] ?? "–"] });
const usesScratch = (k) => k.scratch > 0 || k.dynamicStack;
const meter = (k) => html("span", { class: "meter" }, html("span", { style: `width:${(100 * k.waves) / k.maxWaves}%` }));
const COLUMNS = [
  label("Kernel", "shortName", "name"),
  label("Target", "target"),
  count("VGPRs", "vgprs"),
  count("AGPRs", "agprs"),
  count("SGPRs", "sgprs"),
  count("LDS", "lds"),
  { ...count("Scratch", "scratch"), show: (k) => [k.scratch, k.dynamicStack ? "+" : ""] },
  { ...count("Spills", "spills"), style: (k) => (k?.spills ? "number bad" : "number") },
  count("Code", "code"),
  { ...count("Waves", "waves"), lowFirst: true, show: (k) => (k.waves ? [`${k.waves}/${k.maxWaves}`, meter(k)] : ["–"]) },
  label("Limit", "limit"),
];
const KINDS = {
  "All kernels": () => true,
  "With spills": (k) => k.spills > 0,
  "With scratch": usesScratch,
  "Below full occupancy": (k) => k.waves < k.maxWaves,
};

let ordered = kernels;
let shown = kernels;
let chosen;
let textRanks;
let lowerTexts;

function drawRows() {
  const { scrollTop, clientHeight } = byId("table");
  const first = Math.max(0, Math.floor(scrollTop / ROW_HEIGHT) - 5);
  const rows = shown.slice(first, first + Math.ceil(clientHeight / ROW_HEIGHT) + 10).map((kernel, offset) => {
    const cells = COLUMNS.map((column) => html("div", { role: "gridcell", class: column.style(kernel) }, ...column.show(kernel)));
    const place = { "aria-rowindex": first + offset + 2, style: `top:${(first + offset) * ROW_HEIGHT}px` };
    const row = html("div", { class: "row", role: "row", "aria-selected": kernel === chosen, ...place }, ...cells);
    row.onclick = () => choose(kernel);
    return row;
  });
  byId("body").replaceChildren(...rows);
}

function filter() {
  const words = byId("search").value.toLowerCase().split(/\s+/).filter(Boolean);
  if (words.length) lowerTexts ??= data.texts.map((each) => each.toLowerCase());
  const hits = words.map((word) => lowerTexts.map((each) => each.includes(word)));
  const target = byId("target").value;
  const isOfKind = KINDS[byId("kind").value];
  shown = ordered.filter(
    (k) => (!target || text(k.target) === target) && isOfKind(k) && hits.every((hit) => hit[k.name] || hit[k.symbol] || hit[k.file]),
  );
  byId("count").textContent = `${shown.length.toLocaleString("en")} of ${kernels.length.toLocaleString("en")} kernels`;
  byId("body").style.height = `${shown.length * ROW_HEIGHT}px`;
  byId("table").setAttribute("aria-rowcount", shown.length + 1);
  byId("table").scrollTop = 0;
  choose(shown.includes(chosen) ? chosen : shown[0]);
}

function rankTexts() {
  const ranks = new Uint32Array(data.texts.length);
  const order = [...data.texts.keys()].sort((a, b) => (text(a) < text(b) ? -1 : 1));
  order.forEach((index, rank) => (ranks[index] = rank));
  return ranks;
}

function sortBy(column, header) {
  const before = header.getAttribute("aria-sort");
  const ascending = before ? before === "descending" : column.isText || column.lowFirst;
  for (const other of byId("head").children) other.removeAttribute("aria-sort");
  header.setAttribute("aria-sort", ascending ? "ascending" : "descending");
  if (column.isText) textRanks ??= rankTexts();
  const value = column.isText ? (k) => textRanks[k[column.key]] : (k) => k[column.key] ?? -1;
  ordered = kernels.slice().sort((a, b) => (ascending ? value(a) - value(b) : value(b) - value(a)));
  filter();
}

function moveChoice(event) {
  const table = byId("table");
  const page = Math.floor(table.clientHeight / ROW_HEIGHT) - 1;
  const distance = { ArrowDown: 1, ArrowUp: -1, PageDown: page, PageUp: -page, End: Infinity, Home: -Infinity }[event.key];
  if (!distance || !chosen) return;
  event.preventDefault();
  const at = Math.max(0, Math.min(shown.length - 1, shown.indexOf(chosen) + distance));
  table.scrollTop = Math.min(at * ROW_HEIGHT, Math.max(table.scrollTop, (at + 2) * ROW_HEIGHT - table.clientHeight));
  choose(shown[at]);
}

// The chosen kernel.

/** `steps` holds the most VGPRs for each number of waves; `ceiling` is what all else allows. */
function drawChart(kernel, [steps, ceiling]) {
  const [width, height, left, right, top, bottom] = [470, 170, 26, 14, 18, 22];
  const most = Math.max(steps.at(-1)[0], kernel.vgprs);
  const x = (vgprs) => left + ((width - left - right) * vgprs) / most;
  const y = (waves) => height - bottom - ((height - bottom - top) * waves) / kernel.maxWaves;
  const across = (waves, style) => svg("line", { class: style, x1: x(0), x2: x(most), y1: y(waves), y2: y(waves) });
  const write = (words, atX, atY, anchor, style = "") => svg("text", { x: atX, y: atY, "text-anchor": anchor, class: style }, words);
  const here = `${kernel.vgprs} VGPRs, ${kernel.waves} ${kernel.waves === 1 ? "wave" : "waves"}`;
  const chart = svg("svg", { viewBox: `0 0 ${width} ${height}`, role: "img", "aria-label": here });
  for (let waves = 0; waves <= kernel.maxWaves; waves += kernel.maxWaves > 10 ? 4 : 2) {
    chart.append(across(waves, "grid"), write(waves, left - 6, y(waves) + 4, "end"));
  }
  for (let part = 0; part <= 8; part++) chart.append(write(Math.round((most * part) / 8), x((most * part) / 8), height - 6, "middle"));
  chart.append(svg("path", { class: "steps", d: `M${x(0)} ${y(steps[0][1])}` + steps.map(([vgprs, waves]) => `V${y(waves)}H${x(vgprs)}`).join("") }));
  const isLeft = kernel.vgprs < most / 2;
  if (ceiling < kernel.maxWaves) {
    chart.append(across(ceiling, "ceiling"), write("limit of LDS, SGPRs and workgroup", x(isLeft ? most : 0), y(ceiling) + 13, isLeft ? "end" : "start"));
  }
  chart.append(
    svg("circle", { class: "here", cx: x(kernel.vgprs), cy: y(kernel.waves), r: 5 }),
    write(here, x(kernel.vgprs) + (isLeft ? 8 : -8), y(kernel.waves) - 7, isLeft ? "start" : "end", "here"),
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

function describe(kernel) {
  const parts = [html("h2", {}, text(kernel.name)), html("p", { class: "faint" }, `${text(kernel.target)} in ${text(kernel.file)}`)];
  if (kernel.chart !== null) {
    const step = text(kernel.step) && `: ${text(kernel.step)}`;
    const verdict = text(kernel.limit) ? `Limited by ${text(kernel.limit)}${step}.` : "Occupancy is at the processor's maximum.";
    parts.push(html("h3", {}, "Waves per SIMD against VGPRs"), drawChart(kernel, data.charts[kernel.chart]), html("p", {}, verdict));
  }
  if (kernel.story !== null) return parts.concat(data.stories[kernel.story].flatMap((section) => drawSection(section, kernel)));
  return [...parts, html("p", { class: "faint" }, `Call chains and LDS maps are shown for the worst ${data.max_stories} kernels of each code object that gfxlink linked.`)];
}

function choose(kernel) {
  chosen = kernel;
  byId("detail").replaceChildren(...(kernel ? describe(kernel) : ["No kernel matches."]));
  drawRows();
}

// Start.

document.title = `Kernels of ${data.title}`;
byId("title").textContent = data.title;
byId("incomplete").hidden = data.complete;
for (const column of COLUMNS) {
  const header = html("div", { role: "columnheader", class: column.isText ? "" : "number" }, html("button", {}, column.title));
  header.onclick = () => sortBy(column, header);
  byId("head").append(header);
}
for (const target of [...new Set(kernels.map((k) => text(k.target)))].sort()) byId("target").append(html("option", {}, target));
for (const kind of Object.keys(KINDS)) byId("kind").append(html("option", {}, kind));
for (const id of ["search", "target", "kind"]) byId(id).oninput = filter;
byId("table").onscroll = window.onresize = drawRows;
byId("table").onkeydown = moveChoice;
filter();
