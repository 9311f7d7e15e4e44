// A curl command for a route, from the examples in the contract.

/** @param {import("./reference.js").Route} route */
export function command({ method, path, parameters = [], requestBody, responses, "x-key": key }) {
  let url = location.origin + path;
  for (const { name, example = "", in: place } of parameters.filter(({ required }) => required)) {
    const value = encodeURIComponent(example);
    url = place === "path" ? url.replace(`{${name}}`, value) : `${url}?${name}=${value}`;
  }
  const bodies = requestBody?.content ?? {};
  const json = bodies["application/json"]?.example;
  const picture = bodies["multipart/form-data"] ? "-F image=@photo.jpg" : "--data-binary @photo.jpg";
  const body = requestBody && (json ? `-d '${JSON.stringify(json)}'` : picture);
  const file = /jpeg|png|tar|image\/\*/.exec(Object.keys(responses[200]?.content ?? {}).join())?.[0];
  const words = [
    "curl",
    method !== (body ? "post" : "get") && `-X ${method.toUpperCase()}`,
    key && '-H "Authorization: Bearer $KEY"',
    url.includes("?") ? `'${url}'` : url,
    body,
    file && `-o saved.${file.replace("image/*", "jpeg")}`,
  ];
  return words.filter(Boolean).join(" ");
}
