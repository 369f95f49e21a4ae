const [LEFT, RIGHT, TOP, BOTTOM] = [110, 24, 24, 56];

/** Plots [step, PSNR] points. */
export function drawCurve(canvas, points) {
  const [pen, theme, { width, height }] = [canvas.getContext("2d"), getComputedStyle(canvas), canvas];
  const colour = (name) => theme.getPropertyValue(`--${name}`);
  pen.reset();
  if (!points.length) return;
  const levels = points.map(([, level]) => level);
  const gap = Math.ceil((Math.max(...levels) - Math.min(...levels)) / 4) || 1;
  const low = Math.floor(Math.min(...levels) / gap) * gap;
  const high = Math.floor(Math.max(...levels) / gap) * gap + gap;
  const lastStep = points.at(-1)[0] || 1;
  const x = (step) => LEFT + (step / lastStep) * (width - LEFT - RIGHT);
  const y = (level) => TOP + ((high - level) / (high - low)) * (height - TOP - BOTTOM);

  Object.assign(pen, { font: `24px ${theme.fontFamily}`, textAlign: "right", textBaseline: "middle" });
  for (let level = low; level <= high; level += gap) {
    pen.fillStyle = colour("line");
    pen.fillRect(LEFT, y(level), width - LEFT - RIGHT, 2);
    pen.fillStyle = colour("muted");
    pen.fillText(`${level} dB`, LEFT - 14, y(level));
  }
  pen.fillText(`step ${lastStep.toLocaleString()}`, width - RIGHT, height - 20);

  Object.assign(pen, { strokeStyle: colour("accent"), fillStyle: colour("accent"), lineWidth: 4, lineJoin: "round" });
  for (const [step, level] of points) pen.lineTo(x(step), y(level));
  pen.stroke();
  pen.beginPath();
  pen.arc(x(lastStep), y(levels.at(-1)), 8, 0, 2 * Math.PI);
  pen.fill();
}
