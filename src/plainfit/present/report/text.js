"use strict";

const data = JSON.parse(document.getElementById("explorer-data").textContent);
const DAY = 86400000;

function made(parent, tag, properties = {}) {
  return parent.appendChild(Object.assign(document.createElement(tag), properties));
}

// Making a format takes far longer than using one.
const formats = new Map();
function formatted(value, options) {
  const key = JSON.stringify(options);
  if (!formats.has(key)) formats.set(key, new Intl.NumberFormat("en-US", options));
  return formats.get(key).format(value + 0).replace("-", "−");
}

// As Python writes numbers: so many digits, and all those before the point.
function figure(value, digits = 4, useGrouping = true) {
  const size = Math.abs(value);
  const whole = size >= 1 && size < 1e15 ? 1 + Math.floor(Math.log10(size)) : 1;
  const options = { maximumSignificantDigits: Math.max(digits, whole), useGrouping };
  if (size >= 1e15 || (size > 0 && size < 1e-6)) options.notation = "scientific";
  return formatted(value, options);
}

function written(value, digits = 4) {
  if (!(Math.abs(value) >= 1e7 && Math.abs(value) < 1e15)) return figure(value, digits);
  const options = { maximumSignificantDigits: digits, notation: "compact", compactDisplay: "long" };
  return formatted(value, options);
}

function dateOf(days, kind) {
  const moment = new Date(Math.round(days * DAY));
  if (Number.isNaN(moment.getTime())) return "–";
  return moment.toISOString().slice(0, kind === "day" ? 10 : 19).replace("T", " ");
}

// `form` is what goes before and after a number, such as ["$", ""].
function inUnits([before, after], value, digits, plus = "") {
  // Money that is shown to a tenth gets its true cent, not a zero.
  const lacksCent = Boolean(before) && digits - Math.floor(Math.log10(Math.abs(value))) === 2;
  const size = figure(Math.abs(value), digits + lacksCent);
  const cents = before && /\.\d$/.test(size) ? "0" : "";
  return `${value < 0 ? "−" : plus}${before}${size}${cents}${after}`;
}

// NaN for a gap, and null for what is not plainly a value: "1,5" might be 1.5 or 15.
function typed(text, date) {
  text = text.trim().replace("−", "-");
  if (!text) return NaN;
  if (date) {
    const [, day, time] = text.match(/^(\d{4}-\d\d-\d\d)(?:[ T](\d\d:\d\d(?::\d\d)?))?$/) ?? [];
    const days = Date.parse(`${day}T${time ?? "00:00"}Z`) / DAY;
    return dateOf(days, "day") === day && !(time && date === "day") ? days : null;
  }
  const isPlain = /^[-+]?([1-9]\d{0,2}(,\d{3})+(\.\d*)?|\d+\.?\d*|\.\d+)(e[-+]?\d+)?$/i.test(text);
  const value = Number(text.replaceAll(",", ""));
  return isPlain && Number.isFinite(value) ? value : null;
}
