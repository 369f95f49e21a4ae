import { $ } from "/static/unlens.js";

export function showResult(pictures) {
  $("result").hidden = !pictures.picture;
  for (const name of ["sensor", "picture"]) {
    if (pictures[name]) $(name).src = pictures[name];
    else $(name).removeAttribute("src");
  }
}
