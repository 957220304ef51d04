-- How a store lies in Redis, and the steps that keep its parts in agreement.
-- The script is this file, reads.lua, writes.lua and main.lua, in that order.
--
-- Each of these Redis keys always holds something, so one that is missing was lost.
local STATE, DATA, INDEX, USED, EXPIRY, JUDGED, CHANGES, INVALIDATIONS = unpack(KEYS, 1, 8)
-- DATA is a hash. By the first letter of the field:
--   k<id> a key      e<id> its vector    p<id> its query, if that is not the answer's
--   a<id> an answer  v<id> its value     q<id> its query
--   d<partition> <digest> a key's id     j<answer><digest> a verdict     n<name> a note
-- INDEX is sorted as text, and read by prefix:
--   m<partition> <kin> <key> <answer>    k<answer><key>    j<answer><digest>
--   l<label> <answer>                    d<partition> <digest> <answer>    a<answer>
--   w<stamp><answer>, last in the order: the log of curated answers that were removed
-- USED, EXPIRY and JUDGED order keys and judges' verdicts for removal. The last two are logs.

local call = redis.call
local MODEL, CURATED = '1', '5'
local APPROVED, REJECTED, REJECTED_BY_USER = '1', '0', 'u'
local state
local withdrew = false

-- Ids, revisions and fences are 16 digits of microseconds, so none comes twice even if Redis
-- loses its data. They travel as text: Lua would print such a number rounded.
local function stamp()
  state.serial = state.serial + 1
  return string.format('%.0f', state.serial)
end

local function place(partition, digest)
  return 'd' .. partition .. ' ' .. digest
end

-- What follows the prefix, in at most `most` members of INDEX that come after `after`.
local function scan(prefix, after, most)
  local found = call('ZRANGEBYLEX', INDEX, '(' .. prefix .. (after or ''),
    '(' .. prefix .. string.rep('\255', 65), 'LIMIT', 0, most or -1)
  for i, member in ipairs(found) do found[i] = string.sub(member, #prefix + 1) end
  return found
end

local function load_key(id)
  local packed = id and call('HGET', DATA, 'k' .. id)
  if not packed then return nil end
  local key = {id = id}
  key.partition, key.digest, key.answer, key.rank, key.kin, key.expires, key.fingerprint, key.size =
    cmsgpack.unpack(packed)
  return key
end

local function save_key(key)
  call('HSET', DATA, 'k' .. key.id, cmsgpack.pack(key.partition, key.digest, key.answer, key.rank,
    key.kin, key.expires, key.fingerprint, key.size))
  if key.expires == 'inf' then
    call('ZREM', EXPIRY, key.id)
  else
    call('ZADD', EXPIRY, key.expires, key.id)
  end
end

local function key_at(partition, digest)
  return load_key(call('HGET', DATA, place(partition, digest)))
end

local function load_answer(id)
  local packed = call('HGET', DATA, 'a' .. id)
  if not packed then return nil end
  local answer = {id = id}
  answer.partition, answer.digest, answer.rank, answer.expires, answer.labels, answer.size,
    answer.hits, answer.renewed = cmsgpack.unpack(packed)
  return answer
end

local function save_answer(answer)
  call('HSET', DATA, 'a' .. answer.id, cmsgpack.pack(answer.partition, answer.digest, answer.rank,
    answer.expires, answer.labels, answer.size, answer.hits, answer.renewed))
end

-- Of a key or an answer. What is older than the epoch may have been withdrawn: see main.lua.
local function is_live(record, now)
  return record and tonumber(record.expires) > now
    and (record.rank == CURATED or (tonumber(record.id) > state.epoch and not state.in_doubt))
end

local function log_change(key, answer)
  local revision = stamp()
  call('ZADD', CHANGES, revision, table.concat({revision, key.id, answer, key.kin, key.partition}, ' '))
  state.revision = state.serial
end

local function membership(key)
  return table.concat({'m' .. key.partition, key.kin, key.id, key.answer}, ' ')
end

local function attach_labels(answer)
  for _, label in ipairs(cjson.decode(answer.labels)) do
    call('ZADD', INDEX, 0, 'l' .. label .. ' ' .. answer.id)
  end
end

local function detach_labels(answer)
  for _, label in ipairs(cjson.decode(answer.labels)) do
    call('ZREM', INDEX, 'l' .. label .. ' ' .. answer.id)
  end
end

local function count_answer(answer, sign)
  if answer.rank == CURATED then
    state.curated = state.curated + sign
  else
    state.bytes = state.bytes + sign * answer.size
  end
end

local function count_key(key, sign)
  if key.rank ~= CURATED then
    state.entries = state.entries + sign
    state.bytes = state.bytes + sign * key.size
  end
end

local function remove_verdict(pair)
  call('HDEL', DATA, 'j' .. pair)
  call('ZREM', INDEX, 'j' .. pair)
  call('ZREM', JUDGED, pair)
end

-- Leaves the answer, even with no key.
local function unlink_key(key)
  call('HDEL', DATA, 'k' .. key.id, 'e' .. key.id, 'p' .. key.id, place(key.partition, key.digest))
  call('ZREM', INDEX, membership(key), 'k' .. key.answer .. key.id)
  call('ZREM', USED, key.id)
  call('ZREM', EXPIRY, key.id)
  count_key(key, -1)
  log_change(key, '-')
end

local function remove_answer(answer)
  local id = answer.id
  for _, key_id in ipairs(scan('k' .. id)) do unlink_key(load_key(key_id)) end
  for _, digest in ipairs(scan('j' .. id)) do remove_verdict(id .. digest) end
  detach_labels(answer)
  call('HDEL', DATA, 'a' .. id, 'v' .. id, 'q' .. id)
  call('ZREM', INDEX, 'a' .. id, place(answer.partition, answer.digest) .. ' ' .. id)
  count_answer(answer, -1)
  if answer.rank == CURATED then
    call('ZADD', INDEX, 0, 'w' .. stamp() .. id)
    withdrew = true
  end
end

local function remove_if_keyless(answer_id)
  if #scan('k' .. answer_id, nil, 1) == 0 then remove_answer(load_answer(answer_id)) end
end

local function remove_key(key)
  unlink_key(key)
  remove_if_keyless(key.answer)
end

-- Takes the place of any key of the same query. `query` is nil where it is the answer's own.
local function insert_key(key, query)
  local old = key_at(key.partition, key.digest)
  if old then unlink_key(old) end
  key.id = stamp()
  key.size = #key.vector + #(query or '')
  save_key(key)
  call('HSET', DATA, 'e' .. key.id, key.vector, place(key.partition, key.digest), key.id)
  if query then call('HSET', DATA, 'p' .. key.id, query) end
  call('ZADD', INDEX, 0, membership(key), 0, 'k' .. key.answer .. key.id)
  if key.rank == CURATED then
    state.newest_curated = state.serial
  else
    call('ZADD', USED, key.id, key.id)
  end
  count_key(key, 1)
  log_change(key, key.answer)
  if old then remove_if_keyless(old.answer) end
end

-- The ids of the answers that have all the labels.
local function labelled(packed)
  local labels = cjson.decode(packed)
  local ids = scan(labels[1] and ('l' .. labels[1] .. ' ') or 'a')
  for i = 2, #labels do
    local having = {}
    for _, id in ipairs(ids) do
      if call('ZSCORE', INDEX, 'l' .. labels[i] .. ' ' .. id) then having[#having + 1] = id end
    end
    ids = having
  end
  return ids
end

-- The arguments of a call are read one after another.
local cursor = 0
local function argument()
  cursor = cursor + 1
  return ARGV[cursor]
end

local function number()
  return tonumber(argument())
end
