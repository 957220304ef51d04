-- Makes sure that Redis still holds what it was given, and runs one call.
-- The reply is {epoch, fence, result}, or {epoch, fence, cause, last fence kept} to a caller that
-- has yet to hear of this epoch. Its call has then not been run.
local COUNTERS = {'format', 'serial', 'epoch', 'fence', 'revision', 'newest_curated', 'entries',
  'bytes', 'curated'}
local name, seen_epoch, seen_fence, may_have_restarted = argument(), number(), number(), number()

local function catch_up_with_time()
  local time = call('TIME')
  state.serial = math.max(state.serial, time[1] * 1e6 + time[2], seen_fence)
end

local function save_state()
  local fields = {}
  for i, counter in ipairs(COUNTERS) do fields[2 * i - 1], fields[2 * i] = counter, state[counter] end
  call('HSET', STATE, unpack(fields))
end

-- Dynamic answers from before an epoch are dead, no earlier fence is current, and every reader of
-- the change log starts again.
local function begin_epoch(cause, kept)
  catch_up_with_time()
  local epoch = stamp()
  state.epoch, state.fence, state.revision = state.serial, state.serial, state.serial
  call('UNLINK', CHANGES, INVALIDATIONS)
  call('ZADD', CHANGES, epoch, epoch)
  call('ZADD', INVALIDATIONS, epoch, epoch)
  call('HSET', STATE, 'cause', cause, 'kept', kept)
  save_state()
end

-- With any part lost, the others could serve what was withdrawn.
local function start_empty()
  call('UNLINK', unpack(KEYS, 1, 8))
  call('HSET', DATA, '', '')
  call('ZADD', INDEX, 0, '')
  for _, order in ipairs({USED, EXPIRY, JUDGED}) do call('ZADD', order, 'inf', '') end
  for _, counter in ipairs(COUNTERS) do state[counter] = 0 end
  state.format = FORMAT_VERSION
  begin_epoch('emptied', 0)
end

local function lost_an_invalidation()
  if seen_epoch ~= state.epoch or seen_fence == state.fence then return seen_epoch > state.epoch end
  return call('ZCOUNT', INVALIDATIONS, seen_fence, seen_fence) == 0
    and call('ZCOUNT', INVALIDATIONS, '-inf', seen_fence) > 0
end

local function server_fact(section, fact)
  local info = redis.pcall('INFO', section)
  return type(info) == 'string' and string.match(info, fact .. ':(%w+)')
end

-- Without an append-only file, data that another server process wrote came from a snapshot or by
-- replication, and may lack the last invalidations.
local function check_server()
  local server, writer = server_fact('server', 'run_id'), call('HGET', STATE, 'server')
  if not server or server == writer then return end
  local behind = writer and server_fact('persistence', 'aof_enabled') ~= '1'
  if READ_ONLY then
    if behind then state.epoch = state.serial end
    return
  end
  if behind then begin_epoch('rolled back', state.fence) end
  call('HDEL', STATE, 'server')
  call('HSET', STATE, 'server', server)
end

state = {}
local stored = redis.pcall('HMGET', STATE, unpack(COUNTERS))
for i, counter in ipairs(COUNTERS) do state[counter] = tonumber(stored[i]) end
if state.format ~= FORMAT_VERSION and call('EXISTS', STATE) == 1 then
  return redis.error_reply('FORMAT ' .. (state.format or 'foreign'))
end
if call('EXISTS', unpack(KEYS, 1, 8)) < 8 then
  if READ_ONLY then return redis.error_reply('FORMAT missing') end
  start_empty()
  may_have_restarted = 1
elseif not READ_ONLY and lost_an_invalidation() then
  local earlier = call('ZREVRANGEBYSCORE', INVALIDATIONS, seen_fence, '-inf', 'LIMIT', 0, 1)
  begin_epoch('rolled back', string.match(earlier[1], '%d+'))
end
if may_have_restarted == 1 or READ_ONLY then check_server() end
if seen_epoch ~= state.epoch then
  local news = call('HMGET', STATE, 'cause', 'kept')
  return {state.epoch, state.fence, news[1], tonumber(news[2])}
end

if reads[name] then return {state.epoch, state.fence, reads[name]() or false} end
if additions[name] then call('HSET', STATE, 'format', state.format) else call('HDEL', STATE, '') end
catch_up_with_time()
local result = (additions[name] or removals[name])()
call('ZREMRANGEBYRANK', CHANGES, 0, -CHANGES_KEPT - 2)
save_state()
return {state.epoch, state.fence, result or false}
