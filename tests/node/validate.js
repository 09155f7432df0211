// Reads { schema, documents } and prints whether the JSON Schema accepts each document.

import { json } from "node:stream/consumers";
import { AjvJsonSchemaValidator } from "@modelcontextprotocol/sdk/validation/ajv";

const { schema, documents } = /** @type {{ schema: object, documents: unknown[] }} */ (await json(process.stdin));
const validate = new AjvJsonSchemaValidator().getValidator(schema);
console.log(JSON.stringify(documents.map((document) => validate(document).valid)));
