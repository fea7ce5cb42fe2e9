// The server's refusals name the option that settles them. Here each becomes a question with buttons.

import { button, quoted } from "../dom.js";
import { question } from "./parts.js";

// The upload's options, with their answers. One that has none is typed.
export const QUESTIONS = {
  header: { ask: "What is the first row?", answers: { true: "The names of the columns", false: "Data" } },
  decimal: { ask: "What marks the decimals?", answers: { point: "A point, as in 1,234.5", comma: "A comma, as in 1.234,5" } },
  date_order: { ask: "What is 01/02 in a date?", answers: { dmy: "1 February", mdy: "January 2" } },
  encoding: {
    ask: "How was the file saved?",
    answers: {
      "cp1252": "As CSV, in Western Europe or the Americas", "utf-16": "As Unicode text", "cp1250": "As CSV, in Central Europe",
      "cp1251": "As CSV, in Cyrillic", "cp932": "As CSV, in Japanese", "gb18030": "As CSV, in simplified Chinese",
    },
  },
  quotes: { ask: "What does a \" do?", answers: { true: "It opens or closes a cell", false: "It is only a character" } },
  keep_case: { ask: "Are “Yes” and “yes” different?", answers: { true: "Keep them apart" } },
  sheet: { ask: "Which sheet holds the table?" },
  unlabeled: { ask: "Which label means “not known”?" },
};

const FOR_PROGRAMS = new RegExp(`\\b(${Object.keys(QUESTIONS).join("|")})=|\\b(the option|curl)\\b|\``);
const REWORDED = [
  [/^task: needed.*/, "The file has no column of tasks. Choose the task of its rows above."],
  [/^The file is not UTF-8.*?\./, "If this is a table, its letters are saved in a way that has to be named."],
  [/^[a-z_]+: /, ""],
  [/, or pass .*?\.(?= [A-Z]|$)/g, "."],
  [/ The body is one line\..*/, ""],
  [/^The body/, "The file"],
];

// Drops the advice that is meant for programs.
export function inPlainWords(detail) {
  const sentences = REWORDED.reduce((text, change) => text.replace(...change), detail).split(/(?<=\.) (?=[A-Z])/);
  const text = sentences.filter((sentence, at) => at === 0 || sentence.startsWith("Row") || !FOR_PROGRAMS.test(sentence)).join(" ");
  return text[0].toUpperCase() + text.slice(1);
}

// The names in a message, which are quoted as Python does it.
export const namesIn = (text) => [...text.matchAll(/(['"])(.+?)\1/g)].map((match) => match[2]);

// `answer(option, value)` reads the file again.
export function optionQuestions(detail, answer, options = Object.keys(QUESTIONS)) {
  return options.filter((option) => detail.includes(`${option}=`) || detail.includes(`option ${option}`)).map((option) => {
    const answers = QUESTIONS[option].answers ? Object.entries(QUESTIONS[option].answers) : namesIn(detail).map((name) => [name, name]);
    return question(QUESTIONS[option].ask, answers.map(([value, words]) => button(words, () => answer(option, value))));
  });
}

// For each column that cannot be read as it is. `retype(name, type)` reads the file again.
export function columnQuestions(detail, retype) {
  return [...detail.matchAll(/or pass (categorical=.+? or )?ignore=(.+?)\.(?= [A-Z]|$)/g)].map(([, mayBeCategories, name]) =>
    question(`Or, for ${quoted(name)}:`,
      mayBeCategories && button("Read it as categories", () => retype(name, "category")),
      button("Leave it out", () => retype(name, "ignored"))));
}
