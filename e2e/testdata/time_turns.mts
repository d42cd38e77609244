// Runs an example's turns, a few at a time, and prints how long the app waited for each.
const [example, count] = process.argv.slice(2);
const { answer } = await import(example);

for (let i = 0; i < 3; i++) await answer("warm-up", "Where is order 1?");

let next = 0;
async function work() {
  while (next < Number(count)) {
    const question = next++;
    const user = `user-${question % 40}`;
    const start = performance.now();
    const text = await answer(user, `Where is order ${question}?`);
    console.log(JSON.stringify({ question, user, ms: performance.now() - start, text }));
  }
}
await Promise.all(Array.from({ length: 8 }, work));
