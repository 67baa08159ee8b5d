import { TextDecoder } from 'node:util';
import {
  Tokenizer,
  type ParsedTokenInfo,
  TokenizerError,
  TokenParser,
  TokenParserError,
  TokenType,
} from '@streamparser/json';
import { UserError } from '../../core/errors.ts';
import { parseNumber } from '../../core/items/exact-number.ts';

export interface JsonValue {
  readonly value: unknown;
  /** The line on which the value starts. */
  readonly line: number;
}

/** No document or function is this long, however it is indented. The limit keeps memory bounded. */
const MAX_VALUE_CHARS = 32 * 1024 * 1024;
const TRUNCATED = 'the file ends in the middle of its JSON. It may be truncated: copy or export it again';
const INVALID =
  'this is not valid JSON. Look for a missing or extra comma, quote or bracket, a comment, NaN or Infinity, or text around the JSON';

/**
 * Takes text in pieces and gives the elements of a JSON array, or the values of JSON Lines. Its errors never
 * quote the text, which may hold a password.
 */
export class JsonValues {
  readonly #file: string;
  readonly #tokenizer = new ExactTokenizer();
  readonly #ready: JsonValue[] = [];
  #parser?: TokenParser;
  #isArray = false;
  #depth = 0;
  #count = 0;
  #line = 1;
  /** The line on which the unfinished value starts. */
  #start?: number;
  #charsSinceValue = 0;

  constructor(file: string) {
    this.#file = file;
    this.#tokenizer.onToken = (info) => this.#onToken(info);
  }

  /** Whether the text so far has held nothing but white space. */
  get isBlank(): boolean {
    return !this.#parser;
  }

  /** Returns the values that this piece completes. */
  write(text: string): JsonValue[] {
    for (const piece of text.split(/(?<=\n)/)) {
      this.#parse(INVALID, () => this.#tokenizer.write(piece));
      if (piece.endsWith('\n')) this.#line++;
      this.#charsSinceValue += piece.length;
    }
    if (this.#ready.length > 0) this.#charsSinceValue = 0;
    if (this.#charsSinceValue > MAX_VALUE_CHARS) {
      throw this.#error(
        'one value runs on for over 32 MB. The file must be a JSON array or JSON Lines, with no object around it',
      );
    }
    return this.#ready.splice(0);
  }

  /** Returns the last values, and throws if the text has stopped in the middle of one. */
  end(): JsonValue[] {
    this.#parse(TRUNCATED, () => this.#tokenizer.end());
    if (this.#depth > 0) throw this.#error(TRUNCATED);
    return this.#ready.splice(0);
  }

  #onToken(info: ParsedTokenInfo): void {
    const { token } = info;
    // The first token shows whether the file is one array or JSON Lines.
    this.#parser ??= this.#createParser(token === TokenType.LEFT_BRACKET);

    const isBetweenValues = this.#depth === (this.#isArray ? 1 : 0);
    const startsValue = isBetweenValues && token !== TokenType.COMMA && token !== TokenType.RIGHT_BRACKET;
    if (startsValue) this.#start = this.#line;

    if (token === TokenType.LEFT_BRACE || token === TokenType.LEFT_BRACKET) this.#depth++;
    if (token === TokenType.RIGHT_BRACE || token === TokenType.RIGHT_BRACKET) this.#depth--;
    this.#parser.write(info);
  }

  #createParser(isArray: boolean): TokenParser {
    this.#isArray = isArray;
    const parser = new TokenParser(
      isArray ? { paths: ['$.*'], keepStack: false } : { paths: ['$'], separator: '' },
    );
    parser.onValue = ({ value }) => {
      this.#ready.push({ value, line: this.#start ?? this.#line });
      this.#count++;
      this.#start = undefined;
    };
    return parser;
  }

  /** Runs a step of the library, and replaces its syntax errors, which quote the text, with `problem`. */
  #parse(problem: string, step: () => void): void {
    try {
      step();
    } catch (error) {
      if (error instanceof TokenizerError || error instanceof TokenParserError) throw this.#error(problem);
      throw error;
    }
  }

  #error(problem: string): UserError {
    return new UserError(`${this.#file}, line ${this.#line}${this.#entryNote()}: ${problem}.`);
  }

  /** Names the entry that is being read, since a whole file may be on one line. */
  #entryNote(): string {
    if (this.#start === undefined) return this.#count > 0 ? ` (after entry ${this.#count})` : '';
    const entry = this.#count + 1;
    if (this.#start === this.#line) return ` (in entry ${entry})`;
    return ` (in entry ${entry}, which starts on line ${this.#start})`;
  }
}

/** Keeps every digit of a number and every character of a string. */
class ExactTokenizer extends Tokenizer {
  constructor() {
    super();
    // The library's decoder takes a U+FEFF inside a string for a byte order mark, and drops it.
    this['bufferedString'].decoder = new TextDecoder('utf-8', { ignoreBOM: true });
  }

  protected override parseNumber(text: string): number {
    return parseNumber(text) as number;
  }
}
