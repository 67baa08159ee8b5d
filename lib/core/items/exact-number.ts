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

export function parseNumber(text: string): number | ExactNumber {
  const value = Number(text);
  // A double holds any 15 significant digits.
  if (text.length <= 15 && Number.isFinite(value) && value !== 0) return value;
  const exact = Number.isFinite(value) && plainDecimal(String(value)) === plainDecimal(text);
  return exact ? value : new ExactNumber(text);
}

const PLAIN = /^(?:0|-?[1-9]\d*(?:\.\d*[1-9])?|-?0\.\d*[1-9])$/;

/** The one spelling that all spellings of a number share: DynamoDB returns `1.50` and `15e-1` as `1.5`. */
export function plainDecimal(text: string): string {
  if (PLAIN.test(text)) return text;
  const { units, exponent } = toUnits(text);
  return fromUnits(units, exponent);
}

export function addDecimals(a: string, b: string): string {
  const [x, y] = [toUnits(a), toUnits(b)];
  const exponent = Math.min(x.exponent, y.exponent);
  const scale = (n: typeof x): bigint => n.units * 10n ** BigInt(n.exponent - exponent);
  return fromUnits(scale(x) + scale(y), exponent);
}

export function compareDecimals(a: string, b: string): number {
  return Number(a) - Number(b) || Number(addDecimals(a, b.startsWith('-') ? b.slice(1) : `-${b}`));
}

const DECIMAL = /^[+-]?(?:\d+\.?\d*|\.\d+)(?:e[+-]?\d{1,3})?$/i;

/** Whether DynamoDB takes this text as a number: 38 digits, from 1e-130 to below 1e126. */
export function isStorableNumber(text: string): boolean {
  if (!DECIMAL.test(text)) return false;
  const { units, exponent } = toUnits(text);
  if (units === 0n) return true;
  const digits = String(units < 0n ? -units : units);
  const magnitude = digits.length + exponent - 1;
  return digits.replace(/0+$/, '').length <= 38 && magnitude >= -130 && magnitude <= 125;
}

function toUnits(text: string): { units: bigint; exponent: number } {
  const [mantissa = '', exponent = '0'] = text.split(/e/i);
  const [whole = '', fraction = ''] = mantissa.split('.');
  return { units: BigInt(whole + fraction), exponent: Number(exponent) - fraction.length };
}

function fromUnits(units: bigint, exponent: number): string {
  if (units === 0n) return '0';
  if (Math.abs(exponent) > 999) return `${units}e${exponent}`;
  if (exponent >= 0) return String(units) + '0'.repeat(exponent);
  const digits = String(units < 0n ? -units : units).padStart(1 - exponent, '0');
  const fraction = digits.slice(exponent).replace(/0+$/, '');
  return `${units < 0n ? '-' : ''}${digits.slice(0, exponent)}${fraction && '.'}${fraction}`;
}
