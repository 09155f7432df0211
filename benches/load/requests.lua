-- Sends the requests of a file in turn. Each ends in a record separator.
local requests, sent = {}, 0

function init(arguments)
  for one in io.open(arguments[1], "rb"):read("*a"):gmatch("([^\30]+)\30") do
    requests[#requests + 1] = one
  end
end

function request()
  sent = sent % #requests + 1
  return requests[sent]
end

function done(summary, latency)
  local errors = summary.errors
  local failed = errors.connect + errors.read + errors.write + errors.status + errors.timeout
  print(string.format("%d %d %d %d %d", summary.requests, summary.duration, latency:percentile(50), latency:percentile(99), failed))
end
