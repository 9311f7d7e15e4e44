// Draws the tests' pictures: seeded scenes of a few kinds, so that each has true lookalikes.

export const KINDS = ["sunset", "flower", "forest", "sea", "city"];

/** Runs in the browser, and gives a JPEG in base64. */
function paintScene({ kind, seed, width, share }) {
  const canvas = Object.assign(document.createElement("canvas"), { width: width * share, height: (width * 2) / 3 });
  const pen = canvas.getContext("2d");
  pen.scale(width / 300, width / 300);
  let state = Math.imul(seed + 1, 0x9e3779b1) ^ kind.charCodeAt(1);
  function between(low, high) {
    state = (Math.imul(state ^ (state >>> 15), 0x2c1b3c6d) + 0x6d2b79f5) | 0;
    return low + ((state >>> 0) / 2 ** 32) * (high - low);
  }
  const hsl = (hue, saturation, lightness) => `hsl(${hue} ${saturation}% ${lightness}%)`;
  const times = (count, draw) => Array.from({ length: count }, (_, index) => draw(index));
  function shape(colour, trace) {
    pen.fillStyle = colour;
    pen.beginPath();
    trace();
    pen.fill();
  }
  const oval = (colour, x, y, long, short = long, turn = 0) =>
    shape(colour, () => pen.ellipse(x, y, long, short, turn, 0, 7));
  const polygon = (colour, ...points) => shape(colour, () => points.forEach(([x, y]) => pen.lineTo(x, y)));
  function sky(...colours) {
    const gradient = pen.createLinearGradient(0, 0, 0, 150);
    colours.forEach((colour, index) => gradient.addColorStop(index / (colours.length - 1), colour));
    shape(gradient, () => pen.rect(0, 0, 300, 200));
  }
  function ridge(colour, level, height, steps) {
    const phase = between(0, 7);
    const crest = times(steps + 1, (step) => [
      (step * 300) / steps,
      level + height * (Math.sin(phase + (step * 8) / steps) + between(-9, 9) / steps),
    ]);
    polygon(colour, [0, 200], ...crest, [300, 200]);
  }

  const hue = between(-22, 22);
  const scenes = {
    sunset() {
      sky(hsl(290 + 2 * hue, 50, between(30, 55)), hsl(365 + hue, 85, 64), hsl(42 + hue / 2, 98, 70));
      oval("#fff4cf", between(40, 260), between(55, 95), between(12, 30));
      const horizon = between(100, 135);
      times(4, (layer) =>
        ridge(hsl(335 + hue - layer * 16, 42, 50 - layer * 12), horizon + layer * 21, between(6, 16), 16),
      );
    },
    flower() {
      sky(hsl(130 + hue, 40, 22), hsl(110 + hue, 45, 12));
      times(30, () =>
        oval(hsl(115 + hue, 45, between(16, 34)), between(0, 300), between(0, 200), 34, 11, between(0, 7)),
      );
      const [x, y, size, petals] = [between(100, 200), between(80, 120), between(30, 46), Math.round(between(7, 14))];
      times(2 * petals, (petal) => {
        const [turn, reach] = [((petal + 0.25) * 2 * Math.PI) / (petals - 0.25), petal < petals ? size : size * 0.65];
        oval(
          hsl(350 + 2 * hue, 85, petal < petals ? 55 : 70),
          x + reach * Math.cos(turn),
          y + reach * Math.sin(turn),
          reach,
          reach / 3,
          turn,
        );
      });
      oval("#fc3", x, y, size / 3);
    },
    forest() {
      sky(hsl(170 + hue, 35, 78), hsl(80 + hue, 45, 90));
      times(3, (layer) => {
        const [colour, ground] = [hsl(155 + hue, 35, 62 - layer * 22), 115 + layer * 34];
        ridge(colour, ground, 5, 12);
        times(16 - layer * 4, () => {
          const [x, height] = [between(0, 300), between(35, 70) + layer * 18];
          polygon(colour, [x - height / 5, ground + 10], [x, ground - height], [x + height / 5, ground + 10]);
        });
      });
    },
    sea() {
      sky(hsl(205 + hue / 2, 75, 64), hsl(190, 70, 92));
      times(5, () => oval("#fffa", between(0, 300), between(10, 70), between(18, 44), 7));
      const [x, level] = [between(50, 250), between(95, 140)];
      polygon("#fff", [x, level - 62], [x + 34, level - 12], [x, level - 12]);
      polygon(
        hsl(10 + hue, 80, 55),
        [x - 28, level - 9],
        [x + 38, level - 9],
        [x + 26, level + 8],
        [x - 18, level + 8],
      );
      times(5, (layer) => ridge(hsl(198 + hue / 2 + layer * 4, 70, 52 - layer * 6), level + layer * 17, 3, 40));
    },
    city() {
      sky(hsl(240 + hue, 50, 10), hsl(255 + hue, 45, 38));
      oval("#f4f1dc", between(20, 280), between(20, 50), 10);
      times(14, () => {
        const [x, top] = [between(-10, 290), between(55, 150)];
        shape(hsl(235 + hue, 35, between(8, 20)), () => pen.rect(x, top, 36, 200));
        times(
          48,
          (pane) =>
            between(0, 1) < 0.4 &&
            shape("#ffd66b", () => pen.rect(x + 4 + (pane % 4) * 8, top + 6 + (pane >> 2) * 12, 4, 6)),
        );
      });
    },
  };
  scenes[kind]();
  return canvas.toDataURL("image/jpeg", 0.9).split(",")[1];
}

/** Scenes as Playwright's file inputs take them, named like `sea/3.jpg`. A `share` below 1 cuts off the right. */
export async function paint(browser, scenes) {
  const page = await browser.newPage();
  const files = [];
  for (const { kind, seed, width = 300, share = 1, name = `${kind}/${seed}.jpg` } of scenes) {
    const buffer = Buffer.from(await page.evaluate(paintScene, { kind, seed, width, share }), "base64");
    files.push({ name, mimeType: "image/jpeg", buffer });
  }
  await page.close();
  return files;
}

export const everyKind = (each) => KINDS.flatMap((kind) => Array.from({ length: each }, (_, seed) => ({ kind, seed })));

/** A grey TIFF, which no browser shows, stored on its side. */
export function turnedTiff(width, height) {
  const start = 128;
  const tags = {
    256: width,
    257: height,
    258: 8,
    259: 1,
    262: 1,
    273: start,
    274: 6,
    278: height,
    279: width * height,
  };
  const file = Buffer.from(Array.from({ length: start + width * height }, (_, index) => (index < start ? 0 : index)));
  file.write("II*\0\x08");
  file.writeUInt16LE(Object.keys(tags).length, 8);
  Object.entries(tags).forEach(([tag, value], index) =>
    [Number(tag), 3, 1, 0, value].forEach((word, place) => file.writeUInt16LE(word, 10 + 12 * index + 2 * place)),
  );
  return file;
}
