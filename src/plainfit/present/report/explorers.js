
// `make` is given the explorer's parts, and returns a function that draws one predictor's view.
function explorer(name, make) {
  const views = data[name];
  if (!views.length) return;
  const part = (id) => document.getElementById(`${name}-${id}`);
  const say = (id, words) => (part(id).textContent = words);
  const stage = new Stage(part("stage"));
  const draw = make({ stage, part, say });
  const show = (fresh) => {
    const view = views[part("predictor")?.selectedIndex ?? 0];
    stage.reset(view);
    draw(view, fresh);
  };
  part("predictor")?.addEventListener("change", () => show(true));
  stage.onResize(() => show(false));
  show(true);
}

// The line is kept as its gap from least squares: `lift` at the mean of x, and `turn` in slope.
// Both are in places on the stage, and both are zero at the minimum.
function residuals({ stage, part, say }) {
  const GRIPS = [[120, "left end"], [500, "middle"], [880, "right end"]];
  const KEYS = { ArrowUp: 10, ArrowRight: 10, ArrowDown: -10, ArrowLeft: -10, PageUp: 100, PageDown: -100 };
  let view, bestSlope, lift, turn, moveLine, moveBars;
  const best = (x) => view.mean[1] + bestSlope * (x - view.mean[0]);
  const height = (x) => best(x) + lift + turn * (x - view.mean[0]);
  const across = (line) => [[0, SIDE].map((x) => [x, line(x)])];
  const onStage = (y) => Math.min(Math.max(y, 0), SIDE);

  function raise(grip, by) {
    const x = GRIPS[grip][0];
    const y = height(x);
    by = Math.min(Math.max(by, Math.min(-y, 0)), Math.max(SIDE - y, 0));
    if (grip === 1) return set(lift + by, turn);
    const pivot = SIDE - x;
    set(lift + (by * (view.mean[0] - pivot)) / (x - pivot), turn + by / (x - pivot));
  }

  function set(newLift, newTurn) {
    [lift, turn] = [newLift, newTurn];
    moveLine(across(height));
    moveBars(view.points[0].map((x, i) => [[x, view.points[1][i]], [x, height(x)]]));
    const { fit, unit } = view;
    const [gap, slopeGap] = [lift * unit[1], (turn * unit[1]) / unit[0]];
    const excess = fit.weight * gap ** 2 + fit.sxx * slopeGap ** 2;
    const slope = turn === -bestSlope ? 0 : fit.slope + slopeGap;
    const tail = ` ${slope < 0 ? "−" : "+"} ${written(Math.abs(slope))} × ${view.term}`;
    say("line", `Your line: ${view.y.name} = ${written(fit.y_mean + gap - slope * fit.x_mean)}${tail}`);
    say("sse", written(fit.sse + excess));
    part("sse").dataset.value = fit.sse + excess;
    const ratio = excess / fit.sse;
    let share = ratio < 1 ? `${written(100 * ratio, 2)}% above` : `${written(1 + ratio, 2)} times`;
    if (!fit.sse) share = "Above";
    say("verdict", excess ? `${share} the minimum.` : "That is the minimum, and the model's own slope. No line does better.");
    handles.forEach((handle, grip) => {
      const [x, y] = [GRIPS[grip][0], onStage(height(GRIPS[grip][0]))];
      Object.assign(handle.style, { left: `${stage.x(x)}px`, top: `${stage.y(y)}px` });
      handle.setAttribute("aria-valuenow", Math.round(y / 10));
      handle.setAttribute("aria-valuetext", `SSE ${part("sse").textContent}`);
    });
  }

  const handles = GRIPS.map(([, name], grip) => {
    const handle = stage.box.appendChild(document.createElement("div"));
    Object.assign(handle, { className: "handle", tabIndex: 0 });
    handle.setAttribute("role", "slider");
    handle.setAttribute("aria-orientation", "vertical");
    handle.setAttribute("aria-label", `The line's ${name}`);
    handle.addEventListener("keydown", (event) => {
      if (!(event.key in KEYS)) return;
      event.preventDefault();
      raise(grip, KEYS[event.key] * (event.shiftKey ? 0.1 : 1));
    });
    return handle;
  });

  stage.onDrag(([x, y], down) => {
    // A finger anywhere but on a handle scrolls the page.
    if (down.pointerType === "touch" && !handles.includes(down.target)) return null;
    const grip = Math.min(Math.max(Math.floor((3 * x) / SIDE), 0), 2);
    const offset = onStage(height(GRIPS[grip][0])) - y;
    return ([, now]) => raise(grip, now + offset - height(GRIPS[grip][0]));
  });
  part("snap").addEventListener("click", () => set(0, 0));
  part("reset").addEventListener("click", () => set(0, -bestSlope));

  return (shown, fresh) => {
    view = shown;
    bestSlope = (view.fit.slope * view.unit[0]) / view.unit[1];
    const count = view.points[0].length;
    moveBars = stage.path("bars", [], { opacity: count > 150 ? 0.3 : 0.9, "stroke-width": count > 150 ? 0.7 : 1.5 });
    stage.path("curve", across(best));
    moveLine = stage.path("yours");
    const subject = view.alone
      ? `This is the simple fit of ${view.y.name} on ${view.x.name} alone.`
      : `The points are ${view.y.name}, adjusted for the model's other terms, which stay as they were fitted.`;
    say("about", `Drag the line to shrink the sum of the squared bars. The model's line is dashed. ${subject}`);
    say("least", written(view.fit.sse));
    part("least").dataset.value = view.fit.sse;
    say("mean", written(view.fit.sse + view.fit.sxx * view.fit.slope ** 2));
    if (fresh) set(0, -bestSlope);
    else set(lift, turn);
  };
}

// One of a view's stops, chosen by the slider or by dragging on the stage.
function stops(stage, slider, onStop) {
  let view, stop;
  function go(to) {
    slider.value = stop = to;
    slider.setAttribute("aria-valuetext", view.values[stop]);
    onStop(view, stop);
  }
  function toNearest([x]) {
    const gaps = view.at.map((at) => Math.abs(at - x));
    go(gaps.indexOf(Math.min(...gaps)));
  }
  slider.addEventListener("input", () => go(slider.valueAsNumber));
  stage.onDrag((place, down) => {
    if (down.pointerType !== "touch") toNearest(place);
    return toNearest;
  });
  function draw(shown, start) {
    view = shown;
    slider.max = view.at.length - 1;
    go(start ?? stop);
  }
  return { go, draw };
}

function constant({ stage, part, say }) {
  let moveGuide, movePins;
  const { go, draw } = stops(stage, part("slider"), (view, stop) => {
    const x = view.at[stop];
    moveGuide([[[x, 0], [x, SIDE]]]);
    movePins.forEach((move, at) => move([[0, 0].map(() => [x, view.curves[at][stop]])]));
    const here = ["mean", "median"].filter((name) => view[name] === stop);
    say("setting", `Guess: ${view.values[stop]}${here.length ? `, the ${here.join(" and the ")}` : ""}`);
    ["squared", "absolute"].forEach((name, at) => say(name, view.losses[at][stop]));
    const least = here.map((name) => `No other guess has less ${name === "mean" ? "squared" : "absolute"} error.`);
    say("verdict", least.join(" "));
  });
  return (view, fresh) => {
    const kinds = ["squared", "absolute"];
    kinds.forEach((kind, at) => stage.path(`curve ${kind}`, [view.at.map((x, i) => [x, view.curves[at][i]])]));
    moveGuide = stage.path("guide");
    movePins = kinds.map((kind) => stage.path(`pin ${kind}`));
    for (const name of ["mean", "median"]) part(name).onclick = () => go(view[name]);
    draw(view, fresh ? view.mean : null);
  };
}

function centering({ stage, part, say }) {
  let moveGuide, moveRange, movePin;
  const { go, draw } = stops(stage, part("slider"), (view, stop) => {
    const [x, y, low, high] = [view.at[stop], ...view.curves.map((curve) => curve[stop])];
    moveGuide([[[x, 0], [x, y ?? SIDE], [0, y]]]);
    moveRange([[[x, low], [x, high]]]);
    movePin([[[x, y], [x, y]]]);
    say("table", stop === view.zero ? view.table : "");
    say("setting", `Centre: ${view.x.name} = ${view.values[stop]}${stop === view.mean ? ", the mean" : ""}`);
    say("intercept", view.intercepts[stop][0]);
    say("interval", view.intercepts[stop][1]);
    say("note", view.outside[stop] ? "No row lies here, so this intercept only anchors the line." : "");
  });
  return (view, fresh) => {
    stage.curveWithBand(view.at, view.curves);
    [moveGuide, moveRange, movePin] = ["guide", "yours", "pin"].map((kind) => stage.path(kind));
    say("slope", view.slope);
    say("held", view.held && `The others are centred or held at ${view.held}.`);
    part("zero").hidden = view.zero === null;
    part("zero").onclick = () => go(view.zero);
    part("mean").onclick = () => go(view.mean);
    draw(view, fresh ? (view.zero ?? view.mean) : null);
  };
}

for (const section of document.querySelectorAll(".scripted")) section.hidden = false;
if (data.probe) probe(data.probe);
explorer("constant", constant);
explorer("residuals", residuals);
explorer("centering", centering);
addEventListener("beforeprint", () => {
  for (const details of document.querySelectorAll("details")) details.open = true;
});
// In a notebook's frame, a link to a section would load the notebook's own address.
for (const link of window.top === window ? [] : document.querySelectorAll("a[href^='#']")) {
  link.addEventListener("click", (event) => {
    event.preventDefault();
    document.getElementById(link.getAttribute("href").slice(1)).scrollIntoView();
  });
}
