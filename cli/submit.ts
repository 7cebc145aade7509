import type { AddCommand } from "./context.js";

export const addSubmit: AddCommand = () => {};
