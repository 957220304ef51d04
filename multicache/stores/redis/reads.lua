-- The calls that change nothing. base.py says what each means.
local reads = {}

local function entry(key, digest)
  local found = call('HMGET', DATA, 'v' .. key.answer, 'j' .. key.answer .. digest)
  local verdict = found[2] and (found[2] == APPROVED and 1 or 0)
  return {tonumber(key.id), tonumber(key.answer), key.partition, tonumber(key.rank), found[1], verdict}
end

function reads.find()
  local digest, now = argument(), number()
  local reply = {state.newest_curated}
  for partition in argument do
    local key = key_at(partition, digest)
    if is_live(key, now) then reply[#reply + 1] = entry(key, digest) end
  end
  return reply
end

function reads.fetch()
  local digest, now = argument(), number()
  local rows = {}
  for id in argument do
    local key = load_key(id)
    if is_live(key, now) then
      local row = entry(key, digest)
      local queries = call('HMGET', DATA, 'p' .. id, 'q' .. key.answer)
      row[7], row[8], row[9], row[10] =
        key.digest, queries[1], load_answer(key.answer).digest, queries[2]
      rows[#rows + 1] = row
    end
  end
  return rows
end

-- The lines of a log after the one with this number, or false if it has no such line.
local function lines_after(log, after)
  if call('ZCOUNT', log, after, after) == 0 then return false end
  return table.concat(call('ZRANGEBYSCORE', log, '(' .. after, '+inf'), '\n')
end

function reads.changes()
  local after = argument()
  return {state.revision, state.fence, not after and '' or lines_after(CHANGES, after)}
end

function reads.invalidations()
  return {state.fence, lines_after(INVALIDATIONS, argument())}
end

function reads.members()
  return table.concat(scan('m' .. argument() .. ' ', argument(), number()), '\n')
end

function reads.vectors()
  local rows = {}
  for id in argument do
    local key = load_key(id)
    if key then rows[#rows + 1] = {tonumber(id), key.fingerprint, call('HGET', DATA, 'e' .. id)} end
  end
  return rows
end

function reads.foreign_keys()
  local after, most, modality, fingerprint = argument(), number(), argument(), argument()
  local page, foreign = scan('m' .. modality .. '/', after, most), {}
  for _, member in ipairs(page) do
    local id = string.match(member, '(%d+) %d+$')
    if load_key(id).fingerprint ~= fingerprint then foreign[#foreign + 1] = tonumber(id) end
  end
  return {page[#page] or false, foreign}
end

function reads.labels()
  local answer = load_answer(argument())
  return is_live(answer, -math.huge) and answer.labels or false
end

function reads.note()
  return call('HGET', DATA, 'n' .. argument())
end

function reads.totals()
  return {state.entries, state.bytes, state.curated}
end

function reads.answers()
  local page = scan('a', argument(), number())
  local now, rows = number(), {}
  for _, id in ipairs(page) do
    local answer = load_answer(id)
    if is_live(answer, now) then
      local texts = call('HMGET', DATA, 'q' .. id, 'v' .. id)
      rows[#rows + 1] = {tonumber(id), answer.partition, answer.digest, texts[1], texts[2],
        answer.labels, answer.rank == CURATED, answer.expires, answer.hits}
    end
  end
  return {page[#page] or false, rows}
end
