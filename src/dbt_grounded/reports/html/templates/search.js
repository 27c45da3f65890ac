"use strict";
const form = document.querySelector("form");
const models = Array.from(document.querySelectorAll(".list a"), (link) => ({
  link,
  section: document.getElementById(link.getAttribute("href").slice(1)),
  traits: link.dataset.traits.split(" "),
}));
// Read on the first search, so that opening the page costs nothing.
const textOf = (model) => (model.text ??= model.section.textContent.toLowerCase());

function filter() {
  const { words, status, trait, shown } = form.elements;
  const wanted = words.value.toLowerCase().split(/\s+/).filter(Boolean);
  let matches = 0;
  for (const model of models) {
    const match =
      (!status.value || model.link.className === status.value) &&
      (!trait.value || model.traits.includes(trait.value)) &&
      wanted.every((word) => textOf(model).includes(word));
    model.link.hidden = !match;
    matches += match;
  }
  shown.value = matches < models.length ? `${matches} of ${models.length}` : "";
}

function markCurrent() {
  const current = document.querySelector(".model:target");
  document.querySelector("[aria-current]")?.removeAttribute("aria-current");
  const link = models.find((model) => model.section === current)?.link;
  link?.setAttribute("aria-current", "page");
  link?.scrollIntoView({ block: "nearest" });
}

form.hidden = false;
form.addEventListener("input", filter);
form.addEventListener("submit", (event) => {
  event.preventDefault();
  const name = form.elements.words.value.trim().toLowerCase();
  const links = models.map((model) => model.link).filter((link) => !link.hidden);
  (links.find((link) => link.firstChild.textContent.toLowerCase() === name) ?? links[0])?.click();
});
addEventListener("keydown", (event) => {
  if (event.key === "/" && event.target !== form.elements.words) {
    event.preventDefault();
    form.elements.words.focus();
  }
});
addEventListener("hashchange", markCurrent);
addEventListener("load", markCurrent);
