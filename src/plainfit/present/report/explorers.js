
const data = JSON.parse(document.getElementById("explorer-data").textContent);

function written(value, digits = 4) {
  const size = Math.abs(value);
  const options = { maximumSignificantDigits: digits };
  if (size >= 1e15 || (size > 0 && size < 1e-6)) options.notation = "scientific";
  else if (size >= 1e7) Object.assign(options, { notation: "compact", compactDisplay: "long" });
  else if (size >= 1e4) options.maximumSignificantDigits = Math.max(digits, 1 + Math.floor(Math.log10(size)));
  return value.toLocaleString("en-US", options).replace("-", "−");
}

// `make` is given the explorer's parts, and returns a function that draws one predictor's view.
function explorer(name, make) {
  const views = data[name];
  if (!views.length) return;
  const part = (id) => document.getElementById(`${name}-${id}`);
  const say = (id, words) => (part(id).textContent = words);
  const stage = new Stage(part("stage"));
  const draw = make({ stage, part, say });
  let width = 0;
  const show = (fresh) => {
    const view = views[part("predictor").selectedIndex];
    width = stage.box.clientWidth;
    stage.reset(view);
    draw(view, fresh);
  };
  part("predictor").addEventListener("change", () => show(true));
  addEventListener("resize", () => ![0, width].includes(stage.box.clientWidth) && show(false));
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
    const tail = view.flat ? "" : ` ${slope < 0 ? "−" : "+"} ${written(Math.abs(slope))} × ${view.x.name}`;
    say("line", `Your line: ${view.y.name} = ${written(fit.y_mean + gap - slope * fit.x_mean)}${tail}`);
    say("sse", written(fit.sse + excess));
    part("sse").dataset.value = fit.sse + excess;
    const ratio = excess / fit.sse;
    let share = ratio < 1 ? `${written(100 * ratio, 2)}% above` : `${written(1 + ratio, 2)} times`;
    if (!fit.sse) share = "Above";
    say("verdict", excess ? `${share} the minimum.` : "That is the minimum. No line does better.");
    handles.forEach((handle, grip) => {
      const [x, y] = [GRIPS[grip][0], onStage(height(GRIPS[grip][0]))];
      handle.hidden = view.flat && grip !== 1;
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
    const grip = view.flat ? 1 : Math.min(Math.max(Math.floor((3 * x) / SIDE), 0), 2);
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
    const subject = view.flat
      ? `This line is flat: one guess at ${view.y.name} for every row.`
      : `This is the simple fit of ${view.y.name} on ${view.x.name} alone.`;
    say("about", `Drag the line to shrink the sum of the squared bars. Least squares is dashed. ${subject}`);
    say("least", written(view.fit.sse));
    part("least").dataset.value = view.fit.sse;
    say("mean", written(view.fit.sse + view.fit.sxx * view.fit.slope ** 2));
    if (fresh) set(view.flat ? (SIDE - view.mean[1]) / 2 : 0, -bestSlope);
    else set(lift, turn);
  };
}

// A marker that stands at one of a view's stops, moved by the slider or by dragging on the stage.
function marker(stage, slider, onStop) {
  let view, stop, moveGuide, moveRange, movePin;
  function go(to) {
    slider.value = stop = to;
    slider.setAttribute("aria-valuetext", view.values[stop]);
    const [x, y, low, high] = [view.at[stop], ...view.curves.map((curve) => curve[stop])];
    moveGuide([[[x, 0], [x, y ?? SIDE], [0, y]]]);
    moveRange([[[x, low], [x, high]]]);
    movePin([[[x, y], [x, y]]]);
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
    [moveGuide, moveRange, movePin] = ["guide", "yours", "pin"].map((kind) => stage.path(kind));
    go(start ?? stop);
  }
  return { go, draw };
}

function probe({ stage, part, say }) {
  const { go, draw } = marker(stage, part("slider"), (view, stop) => {
    if (view.levels) part("level").selectedIndex = stop;
    say("setting", `${view.x.name} = ${view.values[stop]}`);
    say("sentence", view.sentences[stop]);
    say("note", view.notes[view.note[stop]]);
  });
  part("level").addEventListener("change", () => go(part("level").selectedIndex));
  return (view, fresh) => {
    const [middle, low, high] = view.curves;
    if (view.levels) {
      const wide = { "stroke-width": Math.min(10, (0.7 * stage.width) / view.at.length) };
      stage.path("ranges", view.at.map((x, i) => [[x, low[i]], [x, high[i]]]), wide);
      stage.path("levels", view.at.map((x, i) => [[x, middle[i]], [x, middle[i]]]), wide);
      part("level").replaceChildren(...view.values.map((level) => new Option(level)));
    } else {
      stage.curveWithBand(view.at, view.curves);
    }
    part("slider").parentNode.hidden = view.levels;
    part("level").parentNode.hidden = !view.levels;
    say("name", view.x.name);
    const points = view.points[0].length ? " Points are the fit plus each row's residual." : "";
    say("held", view.extent + (view.held && ` The others are held at ${view.held}.${points}`));
    draw(view, fresh ? view.start : null);
  };
}

function centering({ stage, part, say }) {
  const { go, draw } = marker(stage, part("slider"), (view, stop) => {
    say("setting", `Centre: ${view.x.name} = ${view.values[stop]}${stop === view.mean ? ", the mean" : ""}`);
    say("intercept", view.intercepts[stop][0]);
    say("interval", view.intercepts[stop][1]);
    say("note", view.outside[stop] ? "No row lies here, so this intercept only anchors the line." : "");
  });
  return (view, fresh) => {
    stage.curveWithBand(view.at, view.curves);
    say("slope", view.slope);
    say("held", view.held && `The others are centred or held at ${view.held}.`);
    part("zero").hidden = view.zero === null;
    part("zero").onclick = () => go(view.zero);
    part("mean").onclick = () => go(view.mean);
    draw(view, fresh ? (view.zero ?? view.mean) : null);
  };
}

document.getElementById("explore")?.removeAttribute("hidden");
explorer("residuals", residuals);
explorer("probe", probe);
explorer("centering", centering);
addEventListener("beforeprint", () => {
  for (const details of document.querySelectorAll("details")) details.open = true;
});
