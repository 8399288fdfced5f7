import type { Plugin } from "vite";

export interface Options {
  /** The memprofile program. By default it is looked for on the PATH. */
  command?: string;
  /** Options for it, such as `["--only", "editor", "--all-js-stacks"]`. */
  args?: string[];
}

/**
 * Profiles the WebAssembly of every page that the development server shows, and serves the report
 * at `/__memprofile/`. It does nothing to a build, or under Vitest.
 */
export default function memprofile(options?: Options): Plugin;
