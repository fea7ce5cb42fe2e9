// A made-up file for someone who has none: the members of three sports clubs, and whether each left.
// The new club has few labels. Visits, distance, the plan and the comment matter; age and the date do not.

const CLUBS = [
  { name: "Harbour", members: 260, labelled: 260, lean: -0.2 },
  { name: "Old Town", members: 160, labelled: 160, lean: 0.3 },
  { name: "Riverside", members: 180, labelled: 10, lean: 0 },
];
const PLANS = [["monthly", 1], ["yearly", -1.2], ["student", 0.3]];
const COMMENTS = [
  ["The coaches are friendly", -0.9], ["Good classes", -0.6], ["Clean and bright", -0.3], ["No complaints", 0],
  ["The showers are often cold", 0.5], ["Too crowded after work", 0.7], ["It has got too expensive", 1.2],
];

export const SAMPLE_NAME = "club-members.csv";
export const SAMPLE_ROLES = { label: "outcome", task: "club", id: "member" };

// The same file every time, and the true `outcomes` of all its rows.
export function sample() {
  let seed = 2;
  const uniform = () => (seed = (seed * 48271) % 2147483647) / 2147483647;
  const normal = () => Math.sqrt(-2 * Math.log(uniform())) * Math.cos(2 * Math.PI * uniform());
  const pick = (options) => options[Math.floor(uniform() * options.length)];
  const [lines, outcomes] = [["member,club,joined,plan,visits per month,km from home,age,comment,outcome"], []];
  for (const club of CLUBS) {
    for (let at = 0; at < club.members; at += 1) {
      const [[plan, planPull], [remark, remarkPull]] = [pick(PLANS), pick(COMMENTS)];
      const [afterthought, afterthoughtPull] = pick(COMMENTS.filter(([other]) => other !== remark));
      const [visits, km] = [Math.max(0, Math.round(8 + 4 * normal())), Math.exp(1.1 + 0.6 * normal())];
      const pull = club.lean + planPull + remarkPull + afterthoughtPull - 0.4 * (visits - 7) + 1.6 * Math.log(km / 3.5);
      const joined = new Date(Date.UTC(2024, 0, 1 + Math.floor(700 * uniform()))).toISOString().slice(0, 10);
      const age = uniform() < 0.06 ? "" : Math.round(18 + (plan === "student" ? 8 : 50) * uniform());
      outcomes.push(pull + 1.3 * normal() > 0 ? "left" : "stayed");
      const label = at < club.labelled ? outcomes.at(-1) : "";
      lines.push([`M${1000 + outcomes.length}`, club.name, joined, plan, visits, km.toFixed(1), age, `${remark}. ${afterthought}.`, label].join());
    }
  }
  return { file: new File([`${lines.join("\n")}\n`], SAMPLE_NAME, { lastModified: 0 }), outcomes };
}
