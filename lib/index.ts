export { HttpError, TableError } from './errors.ts';
export { ExactNumber } from './items/exact-number.ts';
export { constant, defineFunction, table, timer, url, writableTable } from './module/define.ts';
export type { Context, Declaration, Definition } from './module/define.ts';
export type {
  DeleteMeta,
  DeployAction,
  ItemMeta,
  Key,
  ReadableTable,
  UpdateMeta,
  WritableTable,
  WriteOptions,
} from './module/types.ts';
export type { HttpOptions, HttpResult, Url } from './module/url.ts';
export type { Query } from './tables/query.ts';
