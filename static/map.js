// Draws the map's dots, and selects a region of it by mouse, finger or keyboard. See likeness/atlas.py.
(() => {
  const map = document.getElementById("map");
  const canvas = map.querySelector("canvas");
  const outline = map.querySelector(".box");
  const status = map.querySelector("[role=status]");
  const names = JSON.parse(document.getElementById("map-names").textContent);
  const byDoubt = map.matches(".by-doubt");
  const only = map.dataset.only === "" ? null : Number(map.dataset.only);
  const NO_LABEL = 255, EVEN_ODDS = 125, COLOURS = 12, SHADES = 12;

  // Boxes are [left, top, right, bottom], in thousandths of the whole map.
  const parse = (text) => (text ? text.split(",").map(Number) : null);
  const [left, top, right] = parse(map.dataset.view);
  const side = right - left;
  const selected = parse(map.dataset.region);
  let box = selected;
  let dots = null;

  async function load() {
    const response = await fetch(map.dataset.dots);
    if (!response.ok || response.redirected) throw new Error(response.statusText);
    const data = await response.arrayBuffer();
    const count = data.byteLength / 6;
    const place = (start) => Float32Array.from(new Uint16Array(data, start, count), (value) => (value * 1000) / 65536);
    const bytes = (start) => new Uint8Array(data, start, count);
    dots = { count, x: place(0), y: place(2 * count), colour: bytes(4 * count), doubt: bytes(5 * count) };
    new ResizeObserver(draw).observe(map);
    matchMedia("(prefers-color-scheme: dark)").addEventListener("change", draw);
  }

  /** The places of the dots in a box, as the server counts them. */
  function within([x0, y0, x1, y1]) {
    const { count, x, y, colour } = dots;
    const found = [];
    for (let i = 0; i < count; i++) {
      if (x[i] >= x0 && x[i] < x1 && y[i] >= y0 && y[i] < y1 && (only === null || colour[i] === only)) found.push(i);
    }
    return found;
  }

  /** What the stylesheet makes of a colour. */
  function resolved(className, colour) {
    const probe = map.appendChild(Object.assign(document.createElement("i"), { className }));
    probe.style.color = colour;
    const { color } = getComputedStyle(probe);
    probe.remove();
    return color;
  }

  function draw() {
    const size = (canvas.width = canvas.height = Math.round(map.clientWidth * devicePixelRatio));
    const pen = canvas.getContext("2d");
    const palette = [
      ...Array.from({ length: COLOURS }, (_, i) => resolved(`colour-${i}`, "var(--colour)")),
      ...Array.from({ length: SHADES + 1 }, (_, i) => resolved("", `color-mix(in srgb, var(--doubtful) ${(100 * i) / SHADES}%, var(--sure))`)),
    ];
    const shown = within([left, top, left + side, top + side]);
    const radius = devicePixelRatio * Math.min(5, Math.max(0.7, map.clientWidth / 4 / Math.sqrt(shown.length)));
    const across = (i) => ((dots.x[i] - left) / side) * size;
    const down = (i) => ((dots.y[i] - top) / side) * size;
    const pictures = map.querySelector("img");
    pen.globalAlpha = pictures ? 0.35 : 0.85;
    let last = -1;
    for (const i of shown) {
      const shade = COLOURS + Math.round(SHADES * Math.min(1, dots.doubt[i] / EVEN_ODDS));
      const colour = byDoubt && dots.doubt[i] !== NO_LABEL ? shade : dots.colour[i];
      if (colour !== last) pen.fillStyle = palette[(last = colour)];
      // Squares are several times faster, and at this size they look the same.
      if (radius < 2 * devicePixelRatio) pen.fillRect(across(i) - radius, down(i) - radius, 2 * radius, 2 * radius);
      else {
        pen.beginPath();
        pen.arc(across(i), down(i), radius, 0, 2 * Math.PI);
        pen.fill();
      }
    }
    if (!pictures && !byDoubt) writeNames(pen, shown, (i) => [across(i), down(i)]);
    canvas.dataset.drawn = shown.length;
  }

  /** Each label's name where its dots are densest, so that colour is not the only way to tell them. */
  function writeNames(pen, shown, placeOf) {
    const CELLS = 10, cell = canvas.width / CELLS;
    const counts = Array.from({ length: COLOURS }, () => new Uint32Array(CELLS * CELLS));
    for (const i of shown) {
      const [x, y] = placeOf(i).map((value) => Math.min(CELLS - 1, Math.floor(value / cell)));
      counts[dots.colour[i]][y * CELLS + x]++;
    }
    Object.assign(pen, { globalAlpha: 1, textAlign: "center", textBaseline: "middle", lineJoin: "round" });
    Object.assign(pen, { fillStyle: resolved("", "var(--ink)"), strokeStyle: resolved("", "var(--surface)") });
    pen.font = `600 ${13 * devicePixelRatio}px ${getComputedStyle(map).fontFamily}`;
    pen.lineWidth = 4 * devicePixelRatio;
    const written = [];
    for (const [colour, name] of Object.entries(names)) {
      const most = Math.max(...counts[colour]), best = counts[colour].indexOf(most);
      const text = name.length > 20 ? `${name.slice(0, 19)}…` : name;
      const half = pen.measureText(text).width / 2 + pen.lineWidth;
      const x = Math.min(Math.max(((best % CELLS) + 0.5) * cell, half), canvas.width - half);
      const y = (Math.floor(best / CELLS) + 0.5) * cell;
      if (!most || written.some((other) => other.y === y && Math.abs(other.x - x) < other.half + half)) continue;
      written.push({ x, y, half });
      pen.strokeText(text, x, y);
      pen.fillText(text, x, y);
    }
  }

  // Selecting

  function show(next, counted = true) {
    box = next;
    outline.hidden = !box;
    status.textContent = "";
    if (!box) return;
    const percent = (length) => `${(100 * length) / side}%`;
    const [x0, y0, x1, y1] = box;
    Object.assign(outline.style, { left: percent(x0 - left), top: percent(y0 - top), width: percent(x1 - x0), height: percent(y1 - y0) });
    if (!counted || !dots) return;
    const { length } = within(box);
    status.textContent = `${length.toLocaleString("en")} image${length === 1 ? "" : "s"}`;
  }

  const clamp = (value, low, high) => Math.round(Math.min(Math.max(value, low), high));

  /** A box of this size around a point, pushed back into the view. */
  function around(x, y, width = side / 8, height = width) {
    [width, height] = [width, height].map((length) => clamp(length, 1, side));
    const x0 = clamp(x - width / 2, left, left + side - width), y0 = clamp(y - height / 2, top, top + side - height);
    return [x0, y0, x0 + width, y0 + height];
  }

  function open(atImages) {
    const url = new URL(location);
    url.searchParams.set("region", box.join(","));
    for (const name of ["from", "run", "labelled"]) url.searchParams.delete(name);
    url.hash = atImages ? "images" : "";
    location.assign(url);
  }

  function pointOf({ clientX, clientY }) {
    const frame = map.getBoundingClientRect();
    const along = (start, share) => clamp(start + share * side, start, start + side);
    return [along(left, (clientX - frame.left) / frame.width), along(top, (clientY - frame.top) / frame.height)];
  }

  /** Among pictures, a press means the picture under it, wherever on it that was. */
  function snapped(along, axis) {
    const from = [left, top][axis], cell = side / map.style.getPropertyValue("--grid");
    return map.querySelector("img") ? from + (Math.floor((along - from) / cell) + 0.5) * cell : along;
  }

  // A finger that drags scrolls the page, which cancels the pointer. So on a phone a tap selects.
  let start = null;
  let dragged = false;
  map.addEventListener("pointerdown", (event) => {
    if (event.button) return;
    [start, dragged] = [pointOf(event), false];
    map.setPointerCapture(event.pointerId);
  });
  map.addEventListener("pointermove", (event) => {
    if (!start) return;
    const [[x0, y0], [x1, y1]] = [start, pointOf(event)];
    dragged = Math.min(Math.abs(x1 - x0), Math.abs(y1 - y0)) > side / 100;
    if (dragged) show([Math.min(x0, x1), Math.min(y0, y1), Math.max(x0, x1), Math.max(y0, y1)]);
  });
  map.addEventListener("pointerup", () => {
    if (!start) return;
    if (!dragged) show(around(...start.map(snapped)));
    start = null;
    open(document.getElementById("images").offsetTop > map.offsetTop + map.offsetHeight);
  });
  function reset() {
    start = null;
    show(selected, false);
  }
  map.addEventListener("pointercancel", reset);
  map.addEventListener("blur", () => start || reset());
  addEventListener("pageshow", reset);

  const middle = () => around(left + side / 2, top + side / 2, side / 4);
  map.addEventListener("focus", () => map.matches(":focus-visible") && show(box ?? middle()));

  const MOVES = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };
  const SIZES = { "+": 1.5, "=": 1.5, "-": 1 / 1.5 };
  map.addEventListener("keydown", (event) => {
    const { key } = event;
    if (!isShortcut(event) || !(key in MOVES || key in SIZES || key === "Enter")) return;
    // Or the gallery would take the arrows.
    event.stopPropagation();
    event.preventDefault();
    const [x0, y0, x1, y1] = box ?? middle();
    const [dx, dy] = MOVES[key] ?? [0, 0], grow = SIZES[key] ?? 1;
    const width = x1 - x0, height = y1 - y0;
    show(around(x0 + (width * (1 + dx)) / 2, y0 + (height * (1 + dy)) / 2, width * grow, height * grow));
    if (key === "Enter") open(true);
  });
  addEventListener("keydown", (event) => {
    if (event.key.toLowerCase() === "g" && !event.defaultPrevented && isShortcut(event)) map.focus();
  });

  load().catch(() => (status.textContent = "The dots could not be loaded. Load the page again."));
})();
