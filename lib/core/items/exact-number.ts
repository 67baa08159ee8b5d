/**
 * A DynamoDB number with more digits than JavaScript can hold. In arithmetic it is the nearest double;
 * printed or stored again, it has every digit.
 */
export class ExactNumber extends Number {
  constructor(readonly digits: string) {
    super(digits);
  }

  override toString(): string {
    return this.digits;
  }

  toJSON(): string {
    return this.digits;
  }
}

/** A double holds any number of this many significant digits. */
const DOUBLE_DIGITS = 15;

/** Gives a plain number if that loses no digit. */
export function parseNumber(text: string): number | ExactNumber {
  const value = Number(text);
  // Zero takes the slow path, because a number that is too small for a double also parses as zero.
  if (text.length <= DOUBLE_DIGITS && Number.isFinite(value) && value !== 0) return value;
  const exact = Number.isFinite(value) && plainDecimal(String(value)) === plainDecimal(text);
  return exact ? value : new ExactNumber(text);
}

const PLAIN = /^(?:0|-?[1-9]\d*(?:\.\d*[1-9])?|-?0\.\d*[1-9])$/;

/** The one spelling that all spellings of a number share: DynamoDB returns `1.50` and `15e-1` as `1.5`. */
export function plainDecimal(text: string): string {
  if (PLAIN.test(text)) return text;
  const { units, exponent } = toScaled(text);
  return fromScaled(units, exponent);
}

export function addDecimals(a: string, b: string): string {
  const left = toScaled(a);
  const right = toScaled(b);
  const exponent = Math.min(left.exponent, right.exponent);
  return fromScaled(unitsAt(left, exponent) + unitsAt(right, exponent), exponent);
}

function subtractDecimals(a: string, b: string): string {
  return addDecimals(a, b.startsWith('-') ? b.slice(1) : `-${b}`);
}

export function compareDecimals(a: string, b: string): number {
  // Only numbers that round to the same double need the exact subtraction.
  return Number(a) - Number(b) || Number(subtractDecimals(a, b));
}

const MAX_DIGITS = 38;
const MIN_MAGNITUDE = -130;
const MAX_MAGNITUDE = 125;
const DECIMAL = /^[+-]?(?:\d+\.?\d*|\.\d+)(?:e[+-]?\d{1,3})?$/i;

/** Whether DynamoDB takes this text as a number: 38 digits, from 1e-130 to below 1e126. */
export function isStorableNumber(text: string): boolean {
  if (!DECIMAL.test(text)) return false;
  const { units, exponent } = toScaled(text);
  if (units === 0n) return true;
  const digits = digitsOf(units);
  const significant = digits.replace(/0+$/, '').length;
  const magnitude = digits.length + exponent - 1;
  return significant <= MAX_DIGITS && magnitude >= MIN_MAGNITUDE && magnitude <= MAX_MAGNITUDE;
}

/** The number `units` × 10 ^ `exponent`. */
interface Scaled {
  readonly units: bigint;
  readonly exponent: number;
}

/** Beyond this exponent a number is not written out in full, as it would take that many zeros. */
const MAX_PLAIN_EXPONENT = 999;

function toScaled(text: string): Scaled {
  const [mantissa = '', exponent = '0'] = text.split(/e/i);
  const [whole = '', fraction = ''] = mantissa.split('.');
  return { units: BigInt(whole + fraction), exponent: Number(exponent) - fraction.length };
}

function fromScaled(units: bigint, exponent: number): string {
  if (units === 0n) return '0';
  if (Math.abs(exponent) > MAX_PLAIN_EXPONENT) return `${units}e${exponent}`;
  if (exponent >= 0) return String(units) + '0'.repeat(exponent);
  const sign = units < 0n ? '-' : '';
  const digits = digitsOf(units).padStart(1 - exponent, '0');
  const whole = digits.slice(0, exponent);
  const fraction = digits.slice(exponent).replace(/0+$/, '');
  return fraction ? `${sign}${whole}.${fraction}` : sign + whole;
}

/** The number's units at an exponent that is no larger than its own. */
function unitsAt(number: Scaled, exponent: number): bigint {
  return number.units * 10n ** BigInt(number.exponent - exponent);
}

function digitsOf(units: bigint): string {
  return String(units < 0n ? -units : units);
}
