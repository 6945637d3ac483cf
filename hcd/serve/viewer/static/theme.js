// Light or dark: as the system says, until the reader chooses the other.

import { byId } from "./dom.js";

const KEY = "hcd theme";
const system = () => (matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light");

function apply() {
  document.documentElement.style.colorScheme = localStorage.getItem(KEY) ?? "";
}

byId("theme").addEventListener("click", () => {
  if ((localStorage.getItem(KEY) ?? system()) !== system()) localStorage.removeItem(KEY);
  else localStorage.setItem(KEY, system() === "dark" ? "light" : "dark");
  apply();
});
apply();
