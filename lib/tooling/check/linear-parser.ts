import { Parser } from 'acorn';

/** The part of acorn's plugin interface that its types leave out. */
interface ScopedParser {
  enterScope(flags: number): void;
  currentScope(): Record<'var' | 'lexical' | 'functions', string[]>;
}

/** Acorn searches a list for every declaration, which takes quadratic time on a generated table of constants. */
export const LinearParser = Parser.extend((Base) => {
  class Linear extends (Base as unknown as new () => ScopedParser) {
    override enterScope(flags: number): void {
      super.enterScope(flags);
      Object.assign(this.currentScope(), { var: new Names(), lexical: new Names(), functions: new Names() });
    }
  }
  return Linear as unknown as typeof Parser;
});

class Names extends Array<string> {
  #positions?: Map<string, number>;

  override push(name: string): number {
    (this.#positions ??= new Map()).set(name, this.length);
    return super.push(name);
  }

  override indexOf(name: string): number {
    return this.#positions?.get(name) ?? -1;
  }
}
