
// Adds up, multiplies and looks up what Python prepared. See steps.py and algebra.py.

// How many of the rising numbers are at most x.
function passed(rising, x) {
  let [low, high] = [0, rising.length];
  while (low < high) {
    const middle = (low + high) >> 1;
    if (rising[middle] <= x) low = middle + 1;
    else high = middle;
  }
  return low;
}

// Null beyond the table's ends.
function lookUp({ starts, columns, gap }, x) {
  if (Number.isNaN(x)) return columns.map((_, at) => gap?.[at] ?? NaN);
  const at = passed(starts, x) - 1;
  if (at < 0 || at === starts.length - 1) return null;
  const t = (2 * (x - starts[at])) / (starts[at + 1] - starts[at]) - 1;
  const value = (piece) => (Array.isArray(piece) ? piece.reduceRight((sum, c) => sum * t + c) : piece);
  return columns.map((pieces) => value(pieces[at]) ?? NaN);
}

const OPERATIONS = { "+": (a, b) => a + b, "-": (a, b) => a - b, "*": (a, b) => a * b, "/": (a, b) => a / b };
const dot = (a, b) => a.reduce((sum, each, at) => sum + each * b[at], 0);

function variablesOf(model, fields) {
  const values = [...fields];
  for (const step of model.steps) {
    const given = step.of.map((at) => values[at]);
    let found = step.values?.map((each) => each ?? NaN);
    found ??= step.by ? [OPERATIONS[step.by](...given)] : lookUp(step, given[0]);
    if (!found) return null;
    values.push(...found);
  }
  return values;
}

// A column as the formula has it, or as the fit shifted it to keep its digits.
function columnOf({ cell = [], parts = [], less = 0 }, values, isShifted) {
  if (!cell.every(([at, level]) => values[at] === level)) return 0;
  let product = 1;
  for (const [at, power, shift] of parts) product *= (values[at] - (isShifted ? shift : 0)) ** power;
  return isShifted ? product - less : product;
}

// On the scale of the fit. Where there is no answer, `fault` says why.
function fittedAt(model, fields) {
  const values = variablesOf(model, fields);
  if (!values) return { fitted: NaN, fault: "far" };
  const row = model.columns.map((column) => columnOf(column, values, true) - (column.effect ?? 0));
  const offset = model.offsets.reduce((sum, at) => sum + values[at], 0);
  const fitted = model.columns.reduce((sum, { shifted = 0 }, at) => sum + shifted * row[at], model.constant + offset);
  if (!Number.isFinite(fitted) || model.needed.some((at) => !Number.isFinite(values[at]))) {
    return { fitted: NaN, fault: "undefined" };
  }
  const { mixes = [], sizes, floors } = model.mixes ?? {};
  const isBroken = (mix, at) => Math.abs(dot(row, mix)) > dot(row.map(Math.abs), sizes[at]) + floors[at];
  return mixes.some(isBroken) ? { fitted: NaN, fault: "undetermined" } : { fitted, values, row, offset };
}

function inOwnUnits(model, fitted) {
  return model.undo ? (lookUp(model.undo, fitted)?.[0] ?? NaN) : fitted;
}

function varianceOf({ leverage, variance, ofEffects }, row) {
  if (!leverage) return variance ?? NaN;
  const whitened = new Float64Array(leverage.axes);
  leverage.rows.forEach((entries, at) => {
    const first = leverage.axes - entries.length;
    if (row[at]) entries.forEach((entry, axis) => (whitened[first + axis] += entry * row[at]));
  });
  const [ones, others, products] = leverage.pairs;
  return products.reduce((sum, each, at) => sum + each * row[ones[at]] * row[others[at]], dot(whitened, whitened) + ofEffects);
}

function predictedAt(model, fields) {
  const found = fittedAt(model, fields);
  if (found.fault) return { ...found, prediction: NaN, low: NaN, high: NaN };
  const { fitted, values, row } = found;
  const variance = varianceOf(model, row);
  const own = model.weight === null ? 1 : values[model.weight] > 0 ? 1 / values[model.weight] : NaN;
  const reach = Math.sqrt(variance * model.meanWeight + own);
  const { knots, intercepts, slopes } = model.band;
  const at = passed(knots, fitted);
  const end = (side) => fitted + ((intercepts[side][at] ?? NaN) + slopes[side][at] * fitted) * reach;
  const ends = [0, 1].map((side) => inOwnUnits(model, end(side)));
  const prediction = inOwnUnits(model, fitted);
  const { rarity, most, rounding } = model.novelty;
  const novelty = rarity.reduce((rest, [level, parts]) => rest - parts[values[level]], variance - model.ofEffects);
  const isNovel = model.leverage && novelty > (most[0] ?? Infinity) + rounding && most.every((each) => Math.abs(novelty - each) > rounding);
  const fault = Number.isNaN(prediction) ? "far" : null;
  return { ...found, prediction, low: Math.min(...ends), high: Math.max(...ends), isNovel, fault };
}
