-- The calls that change the store. base.py says what each means.
-- A full Redis refuses a script whose first write takes memory, and lets any other run to its end.
-- So `additions` are refused whole, and `removals` still work.
local additions, removals = {}, {}

local function key_argument()
  return {partition = argument(), digest = argument(), query = argument(), fingerprint = argument(),
    vector = argument(), kin = argument(), rank = argument(), expires = argument()}
end

local function is_fenced(fence)
  return fence and fence ~= state.fence
end

-- Removes at most `most` of the least recently used keys, and says whether that was enough.
local function evict(capacity, max_bytes, most)
  while state.entries > 0 and (state.entries > capacity or state.bytes > max_bytes) do
    if most <= 0 then return false end
    most = most - 1
    remove_key(load_key(call('ZRANGE', USED, 0, 0)[1]))
  end
  return true
end

-- Removes the answers made for the key's query, except a live and equal one, which it returns.
local function equal_answer(key, value, now)
  local equal
  for _, id in ipairs(scan(place(key.partition, key.digest) .. ' ')) do
    local answer = load_answer(id)
    if is_live(answer, now) and (answer.rank == CURATED) == (key.rank == CURATED)
        and call('HGET', DATA, 'v' .. id) == value then
      answer, equal = equal, answer
    end
    if answer then remove_answer(answer) end
  end
  return equal
end

local function renew(answer, key, labels)
  detach_labels(answer)
  answer.labels, answer.expires, answer.renewed = labels, key.expires, stamp()
  attach_labels(answer)
  save_answer(answer)
  remove_verdict(answer.id .. key.digest)
  for _, id in ipairs(scan('k' .. answer.id)) do
    local other = load_key(id)
    if tonumber(other.expires) > tonumber(key.expires) then
      other.expires = key.expires
      save_key(other)
    end
  end
  local old = key_at(key.partition, key.digest)
  key.answer = answer.id
  if old and old.answer == answer.id and old.rank == key.rank
      and old.fingerprint == key.fingerprint then
    old.expires = key.expires
    save_key(old)
    call('ZADD', USED, 'XX', stamp(), old.id)
  else
    insert_key(key)
  end
end

local function add_answer(key, value, labels, now)
  if key.rank == MODEL then
    if is_live(key_at(key.partition, key.digest), now) then return false end
  else
    local equal = equal_answer(key, value, now)
    if equal then
      renew(equal, key, labels)
      return equal.id
    end
  end
  local id = stamp()
  local answer = {id = id, partition = key.partition, digest = key.digest, rank = key.rank,
    expires = key.expires, labels = labels, size = #key.query + #value, hits = 0}
  save_answer(answer)
  call('HSET', DATA, 'v' .. id, value, 'q' .. id, key.query)
  call('ZADD', INDEX, 0, 'a' .. id, 0, place(key.partition, key.digest) .. ' ' .. id)
  attach_labels(answer)
  count_answer(answer, 1)
  key.answer = id
  insert_key(key)
  return id
end

function additions.add()
  local capacity, max_bytes, now, fence = number(), number(), number(), number()
  if is_fenced(fence) then return false end
  local replacing, ids, added = {}, {}, {}
  for i = 1, number() do replacing[i] = argument() end
  while ARGV[cursor + 1] do
    local id = add_answer(key_argument(), argument(), argument(), now)
    ids[#ids + 1], added[id] = id and tonumber(id), true
  end
  for _, labels in ipairs(replacing) do
    for _, id in ipairs(labelled(labels)) do
      local answer = not added[id] and load_answer(id)
      if answer and answer.rank == CURATED then remove_answer(answer) end
    end
  end
  evict(capacity, max_bytes, math.huge)
  return ids
end

function additions.promote()
  local capacity, max_bytes, now, fence = number(), number(), number(), number()
  if is_fenced(fence) then return false end
  local answer, key = load_answer(argument()), key_argument()
  if not is_live(answer, now) then return 0 end
  local old = key_at(key.partition, key.digest)
  local verdict = call('HGET', DATA, 'j' .. answer.id .. key.digest)
  if (verdict and verdict ~= APPROVED) or (is_live(old, now) and old.rank >= key.rank) then
    return 0
  end
  if tonumber(answer.expires) < tonumber(key.expires) then key.expires = answer.expires end
  key.answer = answer.id
  insert_key(key, key.query)
  evict(capacity, max_bytes, math.huge)
  return 1
end

function additions.set_vectors()
  local fingerprint = argument()
  for id in argument do
    local key, vector = load_key(id), argument()
    if key then
      count_key(key, -1)
      key.size = key.size + #vector - call('HSTRLEN', DATA, 'e' .. id)
      key.fingerprint = fingerprint
      count_key(key, 1)
      save_key(key)
      call('HSET', DATA, 'e' .. id, vector)
    end
  end
end

function additions.record()
  local digest = argument()
  for id in argument do
    local pair, verdict = id .. digest, argument()
    if load_answer(id) and call('HSETNX', DATA, 'j' .. pair, verdict) == 1 then
      call('ZADD', INDEX, 0, 'j' .. pair)
      call('ZADD', JUDGED, stamp(), pair)
    end
  end
end

function additions.merge()
  local partition, kin, into = argument(), argument(), argument()
  for _, member in ipairs(kin == into and {} or scan('m' .. partition .. ' ' .. kin .. ' ')) do
    local key = load_key(string.match(member, '%d+'))
    call('ZREM', INDEX, membership(key))
    key.kin = into
    save_key(key)
    call('ZADD', INDEX, 0, membership(key))
    log_change(key, key.answer)
  end
end

function additions.touch()
  for id in argument do
    local key, hits = load_key(id), number()
    if is_live(key, -math.huge) then
      local answer = load_answer(key.answer)
      answer.hits = answer.hits + hits
      save_answer(answer)
      call('ZADD', USED, 'XX', stamp(), id)
    end
  end
end

function additions.lease()
  local holder, milliseconds = argument(), argument()
  if (call('GET', KEYS[9]) or holder) ~= holder then return 0 end
  call('SET', KEYS[9], holder, 'PX', milliseconds)
  return 1
end

function additions.set_note()
  call('HSET', DATA, 'n' .. argument(), argument())
end

function removals.release()
  if call('GET', KEYS[9]) == argument() then call('DEL', KEYS[9]) end
end

function removals.remove_key()
  local key = load_key(argument())
  if key then remove_key(key) end
end

function removals.reject()
  local partition, digest, answer = argument(), argument(), load_answer(argument())
  if not answer then return end
  local pair, key = answer.id .. digest, key_at(partition, digest)
  remove_verdict(pair)
  call('HSET', DATA, 'j' .. pair, REJECTED_BY_USER)
  call('ZADD', INDEX, 0, 'j' .. pair)
  if not key or key.answer ~= answer.id or key.rank == CURATED then return end
  if answer.partition == partition and answer.digest == digest then
    remove_answer(answer)
  else
    remove_key(key)
  end
end

local function strip_curated(answer)
  for _, id in ipairs(scan('k' .. answer.id)) do
    local key = load_key(id)
    if key.rank ~= CURATED then unlink_key(key) end
  end
  for _, digest in ipairs(scan('j' .. answer.id)) do
    local pair = answer.id .. digest
    if call('HGET', DATA, 'j' .. pair) ~= REJECTED_BY_USER then remove_verdict(pair) end
  end
end

function removals.invalidate()
  local labels, curated = argument(), argument()
  local removed = 0
  for _, id in ipairs(labelled(labels)) do
    local answer = load_answer(id)
    if answer.rank == CURATED and curated == '0' then
      strip_curated(answer)
    else
      remove_answer(answer)
      removed = removed + 1
    end
  end
  local fence = stamp()
  state.fence = state.serial
  call('ZADD', INVALIDATIONS, fence, table.concat({fence, curated, labels}, ' '))
  call('ZREMRANGEBYRANK', INVALIDATIONS, 0, -INVALIDATIONS_KEPT - 2)
  return removed
end

-- Takes lines of the log of withdrawals, and spares an answer that was curated again since.
function removals.withdraw_again()
  for line in argument do
    local answer = load_answer(string.sub(line, 17))
    if answer and tonumber(answer.renewed or 0) < tonumber(string.sub(line, 1, 16)) then
      if READ_ONLY then error(redis.error_reply('ROLLED BACK')) end
      remove_answer(answer)
    end
  end
end

-- Does a bounded share of the work, and says whether all is done.
function removals.sweep()
  local capacity, max_bytes, now, most = number(), number(), argument(), number()
  for order, up_to in pairs({[EXPIRY] = now, [USED] = state.epoch}) do
    local ids = call('ZRANGEBYSCORE', order, '-inf', up_to, 'LIMIT', 0, most)
    for _, id in ipairs(ids) do remove_key(load_key(id)) end
    if #ids == most then return 0 end
  end
  if not evict(capacity, max_bytes, most) then return 0 end
  local excess = call('ZCARD', JUDGED) - 1 - VERDICTS_PER_ENTRY * (capacity + state.curated)
  if excess > 0 then
    for _, pair in ipairs(call('ZRANGE', JUDGED, 0, math.min(excess, most) - 1)) do
      remove_verdict(pair)
    end
  end
  return excess <= most and 1 or 0
end
