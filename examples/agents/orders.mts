// The agents' one tool, which stands in for a database.
import { setTimeout } from "node:timers/promises";

export async function findOrder({ id }: { id: string }): Promise<string> {
  await setTimeout(80);
  return `Order ${id} was shipped on Monday.`;
}
