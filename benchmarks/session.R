# Runs each line of JSON that it is sent, so that R can take its turns among the other contenders.
timed <- function(work, calls) {
  start <- Sys.time()
  for (call in seq_len(calls)) result <<- work()
  as.numeric(Sys.time() - start, units = "secs") / calls
}

requests <- file("stdin", "r")
while (length(line <- readLines(requests, n = 1))) {
  request <- jsonlite::fromJSON(line)
  value <- eval(parse(text = request$code), globalenv())
  reply <- if (request$wanted) value else TRUE
  cat("\nreply", jsonlite::toJSON(reply, auto_unbox = TRUE, digits = NA, na = "null"), "\n")
  flush(stdout())
}
