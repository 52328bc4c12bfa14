// The form works without this. It only keeps the fields and the answer in step.
const form = document.querySelector("form");

// Going back can restore fields that were changed for a later answer.
addEventListener("pageshow", (event) => {
  if (!event.persisted) return;
  form.reset();
  document.body.classList.remove("edited");
});

form.addEventListener("input", () => document.body.classList.add("edited"));
