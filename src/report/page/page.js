// Hover values and the chooser. A page reads well without this script. Users' text is only ever assigned to
// textContent, so it cannot become markup.
"use strict";

const REACH_PX = 48;
const chooser = document.getElementById("chooser");
const tip = document.body.appendChild(Object.assign(document.createElement("div"), { id: "tip", hidden: true }));
let lit = [];

// The browser's own tooltips are slow, and would double ours.
for (const title of document.querySelectorAll("svg title")) {
  title.parentNode.dataset.tip = title.textContent;
  title.remove();
}

function nearestPoint(event) {
  let nearest = null;
  let reach = REACH_PX;
  for (const point of event.target.closest(".lines")?.querySelectorAll(".point") ?? []) {
    const box = point.getBoundingClientRect();
    const distance = Math.hypot(box.x + box.width / 2 - event.clientX, box.y + box.height / 2 - event.clientY);
    if (distance < reach) [nearest, reach] = [point, distance];
  }
  return nearest;
}

// Marks what is under the pointer; for a box of the diagram, its links too.
function light(subject) {
  for (const element of lit) element.classList.remove("near", "focused");
  lit = subject ? [subject] : [];
  const cell = subject?.dataset.cell;
  if (cell) lit.push(...document.querySelectorAll(`.edge[data-ends~="${cell}"]`));
  for (const element of lit) element.classList.add("near");
  if (cell) {
    subject.ownerSVGElement.classList.add("focused");
    lit.push(subject.ownerSVGElement);
  }
}

function hover(event) {
  const subject = nearestPoint(event) ?? event.target.closest("[data-tip]");
  light(subject);
  tip.hidden = !subject;
  if (!subject) return;
  tip.textContent = [subject.dataset.tip, subject.dataset.state].filter(Boolean).join("\n");
  tip.style.left = tip.style.top = 0;
  tip.style.left = `${Math.min(event.clientX + 14, document.documentElement.clientWidth - tip.offsetWidth - 4)}px`;
  tip.style.top = `${Math.min(event.clientY + 14, innerHeight - tip.offsetHeight - 4)}px`;
}

// `loads` holds two hexadecimal digits for each edge, as diagram.h describes.
function paintDiagram(loads) {
  const swatch = (name) => document.querySelector(`[data-swatch="${name}"] rect`).getAttribute("fill");
  const ramp = Array.from({ length: 10 }, (_, step) => swatch(step));
  const [idleColour, faultColour] = [swatch("idle"), swatch("fault")];
  for (const edge of document.querySelectorAll(".edge")) {
    const load = parseInt(loads.substr(2 * edge.dataset.edge, 2), 16);
    const [fault, percent] = [load >= 128, (load % 128) - 1];
    const colour = percent < 0 ? idleColour : ramp[Math.min(9, Math.floor(percent / 10))];
    edge.setAttribute("stroke", fault ? faultColour : colour);
    edge.setAttribute("stroke-dasharray", fault ? "6 3" : "none");
    edge.dataset.state = (percent < 0 ? "idle" : `busiest: ${percent}% of the time`) + (fault ? "; had an outage" : "");
    edge.rank = load;
  }
  // What matters most is drawn last, on top.
  for (const edge of [...document.querySelectorAll(".edge")].sort((a, b) => a.rank - b.rank)) {
    edge.parentNode.append(edge);
  }
}

function choose(option) {
  chooser.selectedIndex = option;
  for (const part of document.querySelectorAll("[data-option]")) {
    part.hidden = Number(part.dataset.option) !== option;
  }
  const loads = document.querySelector(`[data-option="${option}"] [data-loads]`);
  if (loads) paintDiagram(loads.dataset.loads);
}

document.addEventListener("pointermove", hover);
document.addEventListener("scroll", () => (tip.hidden = true));
if (chooser) {
  chooser.addEventListener("change", () => choose(chooser.selectedIndex));
  document.addEventListener("click", (event) => {
    const choice = nearestPoint(event)?.dataset.choice;
    if (choice) choose(Number(choice));
  });
  choose(chooser.selectedIndex);
}
