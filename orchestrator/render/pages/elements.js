"use strict";

const byId = (id) => document.getElementById(id);

// Strings among the children become text nodes, so a corpus's text is never parsed as HTML.
function filled(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.append(...children);
  return node;
}

const html = (tag, attributes, ...children) =>
  filled(document.createElement(tag), attributes, children);
const svg = (tag, attributes, ...children) =>
  filled(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

function chart([title, values, level]) {
  if (values === null) return html("figure", {}, title);
  if (!values.length) return html("figure", {}, `${title}: none`);
  const shown = level === null ? values : [...values, level];
  const low = Math.min(...shown);
  const high = Math.max(...shown);
  const x = (index) => 44 + (170 * index) / Math.max(1, values.length - 1);
  const y = (value) => (high > low ? 90 - (80 * (value - low)) / (high - low) : 50);
  const label = (value) =>
    svg("text", { x: 40, y: y(value) + 3, "text-anchor": "end" }, String(+value.toPrecision(5)));
  const marks = [
    svg("polyline", { points: values.map((value, index) => `${x(index)},${y(value)}`).join(" ") }),
    svg("circle", { cx: x(values.length - 1), cy: y(values.at(-1)), r: 2.5 }),
    label(high),
    label(low),
  ];
  if (level !== null) marks.push(svg("line", { x1: 44, x2: 214, y1: y(level), y2: y(level) }));
  const picture = svg("svg", { viewBox: "0 0 220 100", role: "img", "aria-label": title }, ...marks);
  return html("figure", {}, picture, html("figcaption", {}, title));
}

function card(heading, charts, lines) {
  const text = html("div", {}, html("h3", {}, heading), html("table", {}, html("tbody", {}, ...lines)));
  return html("article", {}, html("div", { class: "charts" }, ...charts.map(chart)), text);
}

// Fills #cards with the wanted examples, some at a time, and again whenever a control changes.
function browse(examples, isWanted, draw, controls) {
  const AT_A_TIME = 20;
  let matching = [];

  function showMore() {
    const shown = byId("cards").childElementCount;
    byId("cards").append(...matching.slice(shown, shown + AT_A_TIME).map(draw));
    byId("more").hidden = shown + AT_A_TIME >= matching.length;
  }

  function applyFilters() {
    matching = examples.filter(isWanted);
    byId("count").textContent = `${matching.length} of ${examples.length} inputs`;
    byId("cards").replaceChildren();
    showMore();
  }

  for (const id of controls) byId(id).addEventListener("input", applyFilters);
  byId("more").addEventListener("click", showMore);
  applyFilters();
}
