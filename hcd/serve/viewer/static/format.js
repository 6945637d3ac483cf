// Numbers, times and ids as people read them.

const formatter = (options) => new Intl.NumberFormat("en", options).format;
const threeDigits = formatter({ maximumSignificantDigits: 3 });
const scientific = formatter({ notation: "scientific", maximumSignificantDigits: 3 });
const compact = formatter({ notation: "compact", maximumSignificantDigits: 3 });

export const whole = formatter({ maximumFractionDigits: 0 });
export const percent = formatter({ style: "percent", maximumSignificantDigits: 2 });
export const short = (count) => (count < 10_000 ? whole(count) : compact(count));
export const counted = (count, one, many = `${one}s`) => `${whole(count)} ${count === 1 ? one : many}`;
export const vertices = (count) => counted(count, "vertex", "vertices");

/** A weight, or a figure made from weights, which is an estimate once the sketch has sampled. */
export function weight(value, exact, format = anySize) {
  return (exact ? "" : "≈ ") + format(value);
}

function anySize(value) {
  if (value >= 1e15 || (value > 0 && value < 1e-4)) return scientific(value);
  if (value >= 1e7) return compact(value);
  return value >= 100 ? whole(value) : threeDigits(value);
}

export function bytes(count) {
  const units = ["B", "KiB", "MiB", "GiB", "TiB"];
  const power = Math.min(Math.floor(Math.log2(Math.max(count, 1)) / 10), units.length - 1);
  return `${anySize(count / 1024 ** power)} ${units[power]}`;
}

export function duration(seconds) {
  const [length, unit] = [
    [86400, "d"],
    [3600, "h"],
    [60, "min"],
  ].find(([each]) => seconds >= 2 * each) ?? [1, "s"];
  return `${whole(Math.max(seconds, 0) / length)} ${unit}`;
}

/** In the reader's time zone, with the day unless it is today. */
export function moment(iso) {
  const time = new Date(iso);
  const day = time.toDateString() === new Date().toDateString() ? {} : { month: "short", day: "numeric" };
  return time.toLocaleString("en", { ...day, hour: "2-digit", minute: "2-digit", second: "2-digit", hourCycle: "h23" });
}

/** Spells out the characters with which one id could pass for another: controls, and those that reorder text. */
export function visible(id) {
  const escape = (character) => `\\u${character.charCodeAt(0).toString(16).padStart(4, "0")}`;
  return id.replace(/[\p{Cc}\p{Bidi_Control}\u200b\u2028\u2029\u2060\ufeff]/gu, escape);
}
