// Zooms and pans the picture in any element of the class "frame": by a click, the wheel, a drag or a pinch.
const zooms = new WeakMap();
const fingers = new Map();
let dragged = 0;

function zoomOf(frame) {
  return zooms.get(frame) ?? { scale: 1, x: 0, y: 0 };
}

function place(frame, scale, x, y) {
  const within = (shift, side) => Math.min(0, Math.max(shift, side * (1 - scale)));
  const zoom = { scale, x: within(x, frame.clientWidth), y: within(y, frame.clientHeight) };
  zooms.set(frame, zoom);
  frame.querySelector("img").style.transform = `translate(${zoom.x}px, ${zoom.y}px) scale(${scale})`;
  frame.classList.toggle("zoomed", scale > 1);
}

// The point under the pointer stays where it is. Without a pointer, the middle does.
function zoomBy(frame, factor, pointer) {
  const box = frame.getBoundingClientRect();
  const [left, top] = pointer ? [pointer.clientX - box.left, pointer.clientY - box.top] : [box.width / 2, box.height / 2];
  const { scale, x, y } = zoomOf(frame);
  const step = Math.min(Math.max(scale * factor, 1), 40) / scale;
  place(frame, scale * step, left - (left - x) * step, top - (top - y) * step);
}

// To the picture's own pixels, or further where it is small; and back.
function toggleZoom(frame, pointer) {
  const { naturalWidth, naturalHeight } = frame.querySelector("img");
  const full = Math.max(naturalWidth / frame.clientWidth, naturalHeight / frame.clientHeight, 2);
  if (zoomOf(frame).scale > 1) place(frame, 1, 0, 0);
  else zoomBy(frame, full, pointer);
}

function onFrames(type, handle) {
  const listener = (event) => {
    const frame = event.target.closest?.(".frame");
    if (frame) handle(frame, event);
  };
  document.addEventListener(type, listener, { passive: false });
}

onFrames("wheel", (frame, event) => {
  // Where the page can scroll, the wheel keeps scrolling it until the picture is enlarged.
  if (zoomOf(frame).scale === 1 && !event.ctrlKey && !frame.closest("dialog")) return;
  event.preventDefault();
  zoomBy(frame, Math.exp(-Math.max(-60, Math.min(event.deltaY, 60)) / 250), event);
});
onFrames("pointerdown", (frame, event) => {
  frame.setPointerCapture(event.pointerId);
  fingers.set(event.pointerId, event);
  dragged = 0;
});
onFrames("pointermove", (frame, event) => {
  const before = fingers.get(event.pointerId);
  if (!before) return;
  fingers.set(event.pointerId, event);
  const apart = (one, other) => Math.hypot(one.clientX - other.clientX, one.clientY - other.clientY);
  const other = [...fingers.values()].find((finger) => finger !== event);
  const { scale, x, y } = zoomOf(frame);
  dragged += apart(event, before);
  if (other) zoomBy(frame, apart(event, other) / (apart(before, other) || 1), other);
  else place(frame, scale, x + event.clientX - before.clientX, y + event.clientY - before.clientY);
});
onFrames("click", (frame, event) => dragged < 6 && toggleZoom(frame, event));
onFrames("dragstart", (_, event) => event.preventDefault());
for (const type of ["pointerup", "pointercancel"]) addEventListener(type, (event) => fingers.delete(event.pointerId));

// The letter or digit on the key; on a keyboard without Latin letters, the one at its place on a US keyboard.
function keyOf(event) {
  const byPlace = /^(?:Key|Digit)(.)$/.exec(event.code);
  return (byPlace && !/^[a-z0-9+-]$/i.test(event.key) ? byPlace[1] : event.key).toLowerCase();
}

// Whether the key was + or -, which zoom all these frames.
function zoomByKey(event, frames) {
  const factor = { "+": 1.5, "=": 1.5, "-": 1 / 1.5 }[keyOf(event)];
  if (factor) for (const frame of frames) zoomBy(frame, factor);
  return Boolean(factor);
}
