// Usage: npm install PATH/TO/onnxtrim-*.tgz && node simplify.js INPUT OUTPUT
import { OnnxtrimError, info, simplifyFile } from "onnxtrim";

const [input, output] = process.argv.slice(2);
try {
  for (const { name, type } of (await info(input)).inputs)
    console.log(`Input ${name}: ${type}`);
  const { report, text } = await simplifyFile(input, output, { check: 1 });
  console.log(text);
  if (report.check.verdict !== "passed") process.exitCode = 1;
} catch (error) {
  if (!(error instanceof OnnxtrimError)) throw error;
  console.error(error.message);
  process.exitCode = 1;
}
