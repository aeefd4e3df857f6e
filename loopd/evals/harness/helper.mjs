// What an EVAL.ts imports as "@vercel/agent-eval/eval", and the matchers that go with it.
import { appendFileSync, readFileSync } from "node:fs";
import { expect } from "vitest";

const own = (name) => new URL(name, import.meta.url);
const verdicts = JSON.parse(readFileSync(own("verdicts.json"), "utf8"));

export const environment = { subject: "environment" };
export const transcript = { subject: "transcript" };
export const transcriptPath = () => "__agent_eval__/transcript.txt";

// loopd counts an error that starts so as the checker's, not the agent's.
function broken(message) {
  throw new Error(`loopd cannot check this: ${message}`);
}

// The sandbox holds no key. A new question is noted, and loopd runs the file again once a judge has answered.
function judged(context, received, criterion, passes) {
  if (!["environment", "transcript"].includes(received?.subject)) broken("expect environment or transcript.");
  const question = JSON.stringify([received.subject, String(criterion)]);
  const verdict = verdicts.find((each) => JSON.stringify(each.question) === question);
  if (!verdict) appendFileSync(own("questions.jsonl"), `${question}\n`);
  return {
    pass: verdict ? passes(verdict) : !context.isNot,
    message: () => `${criterion}: ${verdict.reason} (score ${verdict.score})`,
  };
}

expect.extend({
  async toSatisfyCriterion(received, criterion) {
    return judged(this, received, criterion, (verdict) => verdict.pass);
  },

  async toScoreAtLeast(received, criterion, threshold) {
    return judged(this, received, criterion, (verdict) => verdict.score >= threshold);
  },

  toContainText(received, wanted) {
    const text = readFileSync(own("transcript.txt"), "utf8");
    const isIn = (each) => (wanted instanceof RegExp ? each.search(wanted) >= 0 : each.includes(wanted));
    if (received?.subject !== "transcript") broken("toContainText reads transcript only.");
    if (!text) broken("the transcript is empty.");
    if (!wanted || isIn("")) broken("toContainText was given something that any text contains.");
    return { pass: isIn(text), message: () => `The transcript ${this.isNot ? "has" : "lacks"} ${wanted}` };
  },
});
