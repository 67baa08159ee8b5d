import { z } from 'zod';

const name = z.string().min(1);
/** Couchbase writes an unset field as null or as an empty string, depending on its version. */
const text = z
  .string()
  .nullish()
  .transform((value) => value ?? '');
const nameOrDefault = text.transform((value) => value || '_default');
const list = <T extends z.ZodType>(item: T): z.ZodType<z.output<T>[]> =>
  z
    .array(item)
    .nullish()
    .transform((items) => items ?? []);
const positive = z.number().positive().nullish();

/** The fields that tablewake reads from one function of a Couchbase export. All others are ignored. */
export const functionSchema = z.object({
  appname: name,
  appcode: z.string(),
  depcfg: z.object({
    source_bucket: name,
    source_scope: nameOrDefault,
    source_collection: nameOrDefault,
    buckets: list(
      z.object({
        alias: name,
        bucket_name: name,
        scope_name: nameOrDefault,
        collection_name: nameOrDefault,
        access: text.transform((value) => value || 'rw').pipe(z.enum(['r', 'rw'])),
      }),
    ),
    // In `curl` and in `constants`, Couchbase calls the binding's alias `value`.
    curl: list(
      z.object({
        value: name,
        hostname: z.url({
          protocol: /^https?$/,
          error: 'expected a URL that starts with http:// or https://',
        }),
        auth_type: text
          .transform((value) => value || 'no-auth')
          .pipe(z.enum(['no-auth', 'basic', 'bearer', 'digest'])),
        username: text,
        password: text,
        bearer_key: text,
        allow_cookies: z.boolean().nullish(),
      }),
    ),
    constants: list(z.object({ value: name, literal: z.string() })),
  }),
  settings: z
    .object({
      dcp_stream_boundary: z.enum(['everything', 'from_now', 'from_prior']).nullish(),
      execution_timeout: positive,
      on_deploy_timeout: positive,
      timer_context_size: positive,
      curl_max_allowed_resp_size: z.number().nonnegative().nullish(),
      handler_headers: z.array(z.string()).nullish(),
      handler_footers: z.array(z.string()).nullish(),
    })
    .nullish()
    .transform((settings) => settings ?? {}),
});

export type RawFunction = z.output<typeof functionSchema>;
export type RawUrlBinding = RawFunction['depcfg']['curl'][number];
