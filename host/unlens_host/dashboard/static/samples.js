import { el } from "/static/unlens.js";

export const datasetUrl = (name) => `/api/v1/datasets/${encodeURIComponent(name)}`;
export const reportUrl = (name) => `/datasets/${encodeURIComponent(name)}/report`;

/** A sample's raw frames side by side, and its target as aligned to the camera `alignedTo`. */
export function sampleStrip(name, sample, cameras, alignedTo) {
  const pane = (kind, camera, caption) => {
    const src = `${datasetUrl(name)}/${sample.id}/${kind}/${camera}`;
    const picture = el("img", { src, alt: `${caption} of sample ${sample.id}` });
    return el("figure", { className: "pane" }, picture, el("figcaption", {}, caption));
  };
  const panes = cameras.map((camera) => pane("raw", camera, camera));
  if (alignedTo) panes.push(pane("target", alignedTo, "target"));
  const about = el("small", { className: "muted" }, `${sample.id} · ${sample.split} · ${sample.source}`);
  return el("div", { className: "sample" }, el("div", { className: "strip" }, ...panes), about);
}
