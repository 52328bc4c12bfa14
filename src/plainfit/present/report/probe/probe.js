
const FIRST_FIELDS = 8;
const CURVE_POINTS = 80;

// Round values between two ends, each with its place on the stage and its label.
function ticksOf(low, high, date, most) {
  const rough = Math.max((high - low) / most, date === "day" ? 1 : 0);
  const power = 10 ** Math.floor(Math.log10(rough));
  const step = [1, 2, 5, 10].map((each) => each * power).find((each) => each >= rough);
  const ticks = [];
  for (let count = Math.ceil(low / step); count * step <= high && ticks.length <= most; count++) {
    const value = Number((count * step).toPrecision(14));
    const label = date ? dateOf(value, step >= 1 ? "day" : date) : Math.abs(value) >= 1e7 ? written(value, 6) : figure(value, 12, high >= 1e4);
    ticks.push([((value - low) / (high - low)) * SIDE, label]);
  }
  return ticks;
}

function endsOf(values, margin) {
  const known = values.filter(Number.isFinite);
  const [low, high] = known.length ? [Math.min(...known), Math.max(...known)] : [0, 1];
  const room = (high - low) * margin || (high > low ? 0 : Math.abs(high) / 10 || 1);
  return [low - room, high + room];
}

function probe(model) {
  const part = (id) => document.getElementById(`probe-${id}`);
  const { fields, response } = model;
  const values = fields.map((field) => field.start ?? NaN);
  const stage = new Stage(part("stage"));
  const changed = (at, value) => values.map((each, place) => (place === at ? value : each));
  const amount = (value, digits) => (response.date ? dateOf(value, response.date) : inUnits(response.form, value, digits));
  const asTyped = ({ date, data: [, most] }, value) =>
    Number.isNaN(value) ? "" : date ? dateOf(value, date) : figure(value, 15, most >= 1e4).replace("−", "-");
  let focus = 0;

  const controls = fields.map((field, at) => {
    const box = made(part(at < FIRST_FIELDS ? "fields" : "more"), "div", { className: "field" });
    const id = `probe-field-${at}`;
    made(box, "label", { htmlFor: id, textContent: field.title });
    const input = made(box, field.levels ? "select" : "input", { id, autocomplete: "off" });
    const slider = field.levels ? null : made(box, "input", { type: "range", autocomplete: "off" });
    const remark = made(box, "p", { className: "aside", id: `${id}-remark` });
    input.setAttribute("aria-describedby", remark.id);
    const control = { box, input, remark, isBad: false };
    control.set = (value, source) => {
      control.isBad = value === null;
      values[at] = value ?? NaN;
      input.setAttribute("aria-invalid", control.isBad);
      if (field.levels) input.selectedIndex = value;
      else if (source !== input) input.value = asTyped(field, value);
      if (slider && Number.isFinite(value)) slider.value = value;
      slider?.setAttribute("aria-valuetext", input.value);
    };
    if (field.levels) {
      input.append(...field.levels.map((level) => new Option(level)));
    } else {
      [slider.min, slider.max, slider.step] = field.slider;
      slider.setAttribute("aria-label", `${field.title}, slider`);
      slider.addEventListener("input", () => move(at, slider.valueAsNumber));
      if (field.date) input.placeholder = field.date === "day" ? "YYYY-MM-DD" : "YYYY-MM-DD HH:MM";
    }
    input.addEventListener("input", () => move(at, field.levels ? input.selectedIndex : typed(input.value, field.date), input));
    box.addEventListener("focusin", () => focus !== at && ((focus = at), draw()));
    control.set(values[at]);
    return control;
  });

  function move(at, value, source) {
    controls[at].set(value, source);
    focus = at;
    show();
  }

  function notesOn(found) {
    const names = (test) => fields.filter((_, at) => test(at)).map((field) => field.name).join(", ");
    const beyond = (limits, value) => (value < (limits?.low ?? -Infinity) ? limits.too_low : value > (limits?.high ?? Infinity) ? limits.too_high : "");
    const replaced = fields.map((field, at) => (field.levels ? field.notes[values[at]] : Number.isNaN(values[at]) ? field.gap : ""));
    const outside = fields.map((field, at) => beyond(field.limits, values[at]));
    const gaps = names((at) => Number.isNaN(values[at]) && Number.isNaN(fittedAt(model, fields.map((field, place) => (place === at ? NaN : field.start ?? NaN))).fitted));
    const fault = {
      far: "That is too far outside the data for this page to work out.",
      undefined: gaps ? `Give a value for ${gaps}.` : "The formula has no value for this case.",
      undetermined: model.undetermined,
    }[found.fault];
    const novel = found.isNovel && !outside.some(Boolean) && model.novelty.note;
    return [fault, ...replaced, ...outside, novel, beyond(model.limits, found.prediction)].filter(Boolean).join(" ");
  }

  function show() {
    const isBad = controls.some((control) => control.isBad);
    const found = isBad ? { fault: "typed", prediction: NaN, low: NaN, high: NaN } : predictedAt(model, values);
    const { prediction, low, high } = found;
    const wanted = Math.floor(Math.log10(Math.abs(prediction) / (high - low))) + 3;
    const digits = Number.isFinite(wanted) ? Math.min(Math.max(wanted, 4), 15) : 4;
    const end = (value) => amount(Math.abs(value) < 1e-9 * (high - low) ? 0 : value, digits);
    const range = Number.isFinite(high - low) ? ` 95% of such cases lie between ${end(low)} and ${end(high)}.` : "";
    const sentence = part("sentence");
    sentence.replaceChildren(found.fault ? `There is no prediction of ${response.name} for this case.` : `The predicted ${response.name} is `);
    if (!found.fault) {
      made(sentence, "b", { textContent: amount(prediction, digits) });
      sentence.append(`.${range}`);
    }
    Object.assign(sentence.dataset, { prediction, low, high });
    part("note").textContent = isBad ? "Correct the value that is marked." : notesOn(found);
    controls.forEach((control, at) => (control.remark.textContent = remarkOn(at, prediction)));
    showArithmetic(found, digits);
    draw();
  }

  function remarkOn(at, prediction) {
    const field = fields[at];
    if (controls[at].isBad) return field.date ? `Write it like ${asTyped(field, field.data[1])}.` : "Write a number alone, like 1500 or 2.5.";
    if (field.levels || Number.isNaN(values[at])) return "";
    const change = inOwnUnits(model, fittedAt(model, changed(at, values[at] + field.unit)).fitted) - prediction;
    if (!Number.isFinite(change)) return "";
    const size = Math.abs(change) <= 1e-8 * Math.abs(prediction) ? "nothing" : inUnits(response.change, Math.abs(change), 3).replace(/^(1 day|1 point)s$/, "$1");
    return `${field.oneMore} ${change < 0 && size !== "nothing" ? "takes away" : "adds"} ${size}.`;
  }

  function showArithmetic({ fault, values: variables, fitted, offset, prediction }, digits) {
    const body = part("arithmetic");
    body.replaceChildren();
    if (fault) return;
    const terms = model.terms.map((name) => ({ name, sum: 0, products: [] }));
    for (const column of model.columns) {
      const value = columnOf(column, variables, false);
      if (!(value || !column.cell) || !column.estimate) continue;
      terms[column.term ?? 0].sum += column.estimate * value;
      terms[column.term ?? 0].products.push(column.parts ? `${figure(column.estimate, 6)} × ${figure(value, 6)}` : "");
    }
    if (model.offsets.length) terms.push({ name: "Offset", sum: offset, products: [""] });
    const rest = fitted - terms.reduce((total, { sum }) => total + sum, 0);
    if (response.effects) terms.unshift({ name: response.effects, sum: rest, products: [""] });
    // All to one decimal place, so that they can be added by eye.
    const decimals = Math.min(Math.max(digits - Math.floor(Math.log10(Math.abs(fitted) || 1)), 0), 15);
    const fixed = (value) => figure(Number(value.toFixed(decimals)), 15);
    const row = (name, working, result, className = "") => {
      const cells = made(body, "tr", { className });
      made(cells, "th", { scope: "row", textContent: name });
      made(cells, "td", { className: "remark", textContent: working });
      made(cells, "td", { textContent: result });
    };
    for (const { name, sum, products } of terms) {
      const working = products.length > 2 ? `${products.length} products, added` : products.join(" + ");
      row(name, products.length ? working : "nothing, at this level", fixed(sum));
    }
    row(`Sum: ${response.written}`, "", fixed(fitted), "main");
    if (model.undo || response.date) row(response.name, "turned back", amount(prediction, digits), "main");
  }

  function draw() {
    const field = fields[focus];
    controls.forEach(({ box }, at) => box.classList.toggle("drawn", at === focus));
    part("stage").hidden = Boolean(field.levels);
    part("levels").hidden = !field.levels;
    const rest = fields.length > 1 ? ", with the rest of the case as it is" : "";
    const points = field.points.length ? " Each point is a real row, adjusted to match the rest of the case." : "";
    part("caption").textContent = `The prediction and its range by ${field.name}${rest}. ${field.extent}${points}`;
    (field.levels ? drawLevels : drawCurve)(field);
  }

  // As rows of text, so that the browser wraps and orders each name, in any script.
  function drawLevels(field) {
    const found = field.levels.map((name, level) => ({ name, level, ...predictedAt(model, changed(focus, level)) }));
    const [least, most] = endsOf(found.flatMap(({ low, high, prediction }) => [low, high, prediction]), 0.02);
    const place = (value) => `${(100 * (value - least)) / (most - least)}%`;
    found.sort((a, b) => Boolean(a.fault) - Boolean(b.fault) || b.prediction - a.prediction);
    part("levels").replaceChildren();
    for (const { name, level, prediction, low, high, fault } of found) {
      const item = made(part("levels"), "li", { className: level === values[focus] ? "chosen" : "" });
      made(item, "span", { textContent: name });
      const bar = made(made(item, "span", { className: "track" }), "i", { className: "range", hidden: Boolean(fault) });
      const ends = { l: Number.isNaN(low) ? prediction : low, e: prediction, h: Number.isNaN(high) ? prediction : high };
      for (const [end, value] of Object.entries(ends)) bar.style.setProperty(`--${end}`, place(value));
      made(item, "span", { textContent: fault ? "–" : amount(prediction, 4) });
      item.addEventListener("click", () => move(focus, level));
    }
  }

  function drawCurve(field) {
    const [least, most] = field.data;
    const [left, right] = field.slider;
    // Day by day where that is quick, or a weekly pattern would be drawn as a slower one.
    const isDaily = field.date === "day" && (right - left) * model.columns.length < 20000;
    const count = isDaily ? right - left : CURVE_POINTS;
    const xs = Array.from({ length: count + 1 }, (_, at) => left + ((right - left) * at) / count);
    const found = xs.map((x) => predictedAt(model, changed(focus, x)));
    const rows = field.points.map((place) => (place === null ? NaN : least + ((most - least) * place) / SIDE));
    const fits = new Map([...new Set(rows)].map((x) => [x, fittedAt(model, changed(focus, x)).fitted]));
    const { unit, places } = model.residuals;
    const heights = rows.map((x, at) => inOwnUnits(model, fits.get(x) + unit * places[at]));
    // A curve may run away outside the data, and a few points far above it: both only so far.
    const inside = found.filter((_, at) => least <= xs[at] && xs[at] <= most);
    const band = inside.flatMap(({ prediction, low, high }) => [prediction, low, high]);
    const [floor, ceiling] = endsOf(band, 0.5);
    const own = predictedAt(model, values);
    const [low, high] = endsOf([...band, ...[...heights, own.prediction].map((y) => Math.min(Math.max(y, floor), ceiling))], 0.05);
    const across = (x) => ((x - left) / (right - left)) * SIDE;
    const up = (y) => (Number.isFinite(y) ? Math.min(Math.max((y - low) / (high - low), -9), 10) * SIDE : null);
    const drawn = [...rows.keys()].filter((at) => Number.isFinite(rows[at] + heights[at]));
    stage.reset({
      x: { ...field, ticks: ticksOf(left, right, field.date, field.date === "time" ? 2 : stage.box.clientWidth / (field.date ? 130 : 80)) },
      y: { ...response, ticks: ticksOf(low, high, response.date, 7) },
      data: field.data.map(across),
      points: [drawn.map((at) => across(rows[at])), drawn.map((at) => up(heights[at]))],
    });
    stage.curveWithBand(xs.map(across), ["prediction", "low", "high"].map((name) => found.map((each) => up(each[name]))));
    if (own.fault || Number.isNaN(values[focus])) return;
    const [x, y] = [across(values[focus]), up(own.prediction)];
    stage.path("guide", [[[x, 0], [x, y], [0, y]]]);
    stage.path("yours", [[[x, up(own.low)], [x, up(own.high)]]]);
    stage.path("pin", [[[x, y], [x, y]]]);
  }

  stage.onDrag((place, down) => {
    const [left, right, step] = fields[focus].slider;
    const slide = ([x]) => {
      const value = left + (Math.min(Math.max(x, 0), SIDE) / SIDE) * (right - left);
      move(focus, Number((Math.round(value / step) * step).toPrecision(14)));
    };
    if (down.pointerType !== "touch") slide(place);
    return slide;
  });
  part("reset").addEventListener("click", () => {
    controls.forEach((control, at) => control.set(fields[at].start ?? NaN));
    show();
  });
  stage.onResize(draw);
  show();
}
