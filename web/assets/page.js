// Conveniences on top of pages that the server renders whole.
"use strict";

const on = (type, selector, handle) =>
  document.addEventListener(type, (event) => {
    const element = event.target.closest?.(selector);
    if (element) handle(element, event);
  });

on("click", "[data-opens]", (button) => {
  document.getElementById(button.dataset.opens).showModal();
  document.activeElement.select?.(); // typing replaces the old figure
});
on("click", "[data-closes]", (button) => button.closest("dialog").close());
// A dialog that was cancelled forgets what was typed into it.
document.addEventListener("close", (event) => event.target.querySelector("form")?.reset(), true);

// After Back, the filters are again those that the page was made with.
addEventListener("pageshow", (event) => event.persisted && document.querySelectorAll("form[method=get]").forEach((form) => form.reset()));

// An address holds only the filters that are set.
on("formdata", "form[method=get]", (_, { formData }) => {
  const filled = [...formData].filter(([, value]) => value !== "");
  for (const name of [...formData.keys()]) formData.delete(name);
  for (const [name, value] of filled) formData.append(name, value);
});

on("click", "[data-copy]", async (button) => {
  const code = button.parentElement.querySelector("code");
  try {
    await navigator.clipboard.writeText(code.textContent);
    button.textContent = "Copied";
  } catch {
    // Plain HTTP on another host has no clipboard.
    getSelection().selectAllChildren(code);
    button.textContent = "Selected";
  }
  setTimeout(() => (button.textContent = "Copy"), 1500);
});

// A legend entry singles its arm out of the chart.
on("click", ".legend button", (button) => {
  const figure = button.closest("figure");
  figure.dataset.chosen = figure.dataset.chosen === button.dataset.series ? "" : button.dataset.series;
  dimOthers(figure);
});

function dimOthers(figure) {
  const { chosen } = figure.dataset;
  for (const button of figure.querySelectorAll(".legend button")) button.ariaPressed = button.dataset.series === chosen;
  for (const part of figure.querySelectorAll(".plot .series")) {
    part.classList.toggle("dim", chosen !== "" && !part.classList.contains(chosen));
  }
}

// Pointing at a chart reads out the nearest row of its table.
const readout = Object.assign(document.createElement("div"), { className: "readout", ariaHidden: "true" });
const card = readout.appendChild(document.createElement("dl"));

on("pointermove", "figure .plot", (plot, event) => {
  const figure = plot.closest("figure");
  const box = plot.getBoundingClientRect();
  const distance = (row) => Math.abs(row.dataset.x - (100 * (event.clientX - box.left)) / box.width);
  const rows = [...figure.querySelectorAll("tr[data-x]")];
  if (!rows.length) return;
  const row = rows.reduce((best, next) => (distance(next) < distance(best) ? next : best));
  const heads = figure.querySelector("thead tr").cells;
  card.replaceChildren();
  for (const cell of row.cells) {
    card.appendChild(document.createElement("dt")).append(...heads[cell.cellIndex].cloneNode(true).childNodes);
    card.appendChild(document.createElement("dd")).append(...cell.cloneNode(true).childNodes);
  }
  readout.style.left = `${row.dataset.x}%`;
  readout.classList.toggle("before", row.dataset.x > 50);
  plot.append(readout);
});
on("pointerout", "figure .plot", () => readout.remove());

