import type { Node } from 'estree';
import { words } from '../check/names.ts';
import { propertyName, type ParsedScript } from '../check/parsed-script.ts';
import { isInClass, mayCompileCode } from './syntax.ts';

/** Globals through which no other system can be reached. tsx adds calls of `__name`, which names a function. */
const PURE_GLOBALS = words(`
  undefined NaN Infinity isFinite isNaN parseFloat parseInt Math JSON Date Intl Reflect Proxy Promise
  Object Array String Number Boolean BigInt Symbol RegExp Iterator Map Set WeakMap WeakSet WeakRef
  Error AggregateError EvalError RangeError ReferenceError SuppressedError SyntaxError TypeError URIError
  ArrayBuffer DataView Int8Array Uint8Array Uint8ClampedArray Int16Array Uint16Array Int32Array Uint32Array
  Float16Array Float32Array Float64Array BigInt64Array BigUint64Array
  decodeURI decodeURIComponent encodeURI encodeURIComponent escape unescape atob btoa
  URL URLSearchParams TextEncoder TextDecoder Blob FormData Headers DOMException AbortController
  structuredClone console Buffer crypto performance __name`);

const PURE_IMPORT =
  /^(tablewake|(node:)?(assert|buffer|crypto|path|util|zlib)(\/(strict|posix|win32|types))?)$/;

/** Whether a bundle names anything that may lead to another system. */
export function mayReachOut(script: ParsedScript): boolean {
  for (const [name, uses] of script.globals) {
    if (PURE_GLOBALS.has(name)) continue;
    if (name !== 'process' || !uses.every(({ identifier }) => isEnvironment(script, identifier))) return true;
  }
  return script.nodes.some((node) => leadsOutside(script, node));
}

/** The same for the text of one handler, whose `this` is an object that may hold a client. */
export function handlerMayReachOut(script: ParsedScript): boolean {
  const receivers = script.nodes.filter(({ type }) => type === 'ThisExpression' || type === 'Super');
  return mayReachOut(script) || receivers.some((node) => !isInClass(script, node));
}

function isPureImport(path: string): boolean {
  return PURE_IMPORT.test(path) || path.endsWith('.json');
}

function isEnvironment(script: ParsedScript, process: Node): boolean {
  const member = script.memberOf(process);
  return member !== undefined && propertyName(member) === 'env';
}

function leadsOutside(script: ParsedScript, node: Node): boolean {
  switch (node.type) {
    case 'ImportExpression':
      return true;
    case 'ImportDeclaration':
    case 'ExportAllDeclaration':
    case 'ExportNamedDeclaration':
      return node.source ? !isPureImport(String(node.source.value)) : false;
    default:
      return mayCompileCode(script, node);
  }
}
