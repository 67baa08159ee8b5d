import { Interrupted, UserError } from '../../core/errors.ts';

type SdkError = Error & { code?: string; $metadata?: { httpStatusCode?: number } };

const BAD_CREDENTIALS = /^(ExpiredToken|UnrecognizedClient|InvalidSignature|InvalidClientTokenId)/;

/** Turns an error of AWS or its SDK into a `UserError` of one line. Any other error stays as it is. */
export function explain(thrown: unknown, options: { local?: boolean; profile?: string }): unknown {
  const error = thrown instanceof Interrupted ? thrown.cause : thrown;
  const message = error instanceof Error ? messageFor(error, options) : undefined;
  return message ? new UserError(message, { cause: error }) : thrown;
}

function messageFor(
  { name, message, code, $metadata }: SdkError,
  { local, profile = process.env['AWS_PROFILE'] }: { local?: boolean; profile?: string },
): string | undefined {
  const detail = (message || code || name).replace(/\s+/g, ' ').replace(/[. ]*$/, '.');
  // The SDK gives its two errors about the region neither a name nor a code, so their text must do.
  if (message === 'Region is missing') {
    const where = profile ? `The profile ${profile} does not exist or has no region` : 'No AWS region is set';
    return `${where}. Pass --region or set AWS_REGION; for a running "tablewake dev", pass --local.`;
  }
  if (message.startsWith('Region not accepted')) return `${detail} Give one such as eu-west-1.`;
  if (name.endsWith('ProviderError')) {
    const cause = message.includes('from any providers') ? '.' : `: ${detail}`;
    return profile
      ? `No AWS credentials were found for the profile ${profile}${cause} Check its name, or sign in again.`
      : `No AWS credentials were found${cause} Sign in or pass --profile; for a running "tablewake dev", pass --local.`;
  }
  if (BAD_CREDENTIALS.test(name))
    return `AWS did not accept the credentials: ${detail} Sign in again, or pass another --profile.`;
  if (name.startsWith('AccessDenied'))
    return `Access denied: ${detail} Allow that action, or pass another --profile.`;
  if (!$metadata) return undefined;
  if ($metadata.httpStatusCode !== undefined) return `AWS answered with ${name}: ${detail}`;
  return local
    ? `"tablewake dev" does not answer: ${detail} Start it again.`
    : `AWS cannot be reached: ${detail} Check the network and the region.`;
}
