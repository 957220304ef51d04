-- Makes sure that Redis still holds what it was given, and runs one call.
-- server.py describes the reply.
local COUNTERS = {'format', 'serial', 'epoch', 'fence', 'revision', 'newest_curated', 'entries',
  'bytes', 'curated'}
local sign_of_restart, logs_every_write, name = argument(), number(), argument()
local seen_epoch, seen_fence, seen_revision, seen_withdrawal = number(), number(), number(), argument()

local function catch_up_with_time()
  local time = call('TIME')
  state.serial = math.max(state.serial, time[1] * 1e6 + time[2], seen_fence, seen_revision)
end

local function save_state()
  local fields = {}
  for i, counter in ipairs(COUNTERS) do fields[2 * i - 1], fields[2 * i] = counter, state[counter] end
  call('HSET', STATE, unpack(fields))
end

-- Dynamic answers from before an epoch are dead, no earlier fence is current, and every reader of
-- the change log starts again.
local function begin_epoch(cause)
  catch_up_with_time()
  local epoch = stamp()
  state.epoch, state.fence, state.revision = state.serial, state.serial, state.serial
  call('UNLINK', CHANGES, INVALIDATIONS)
  call('ZADD', CHANGES, epoch, epoch)
  call('ZADD', INVALIDATIONS, epoch, epoch)
  call('HSET', STATE, 'cause', cause)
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
  begin_epoch('emptied')
end

-- Whether a log reaches back past a line that the caller saw, and does not have it.
local function lacks(log, seen, latest)
  return seen ~= latest and call('ZCOUNT', log, seen, seen) == 0
    and call('ZCOUNT', log, '-inf', seen) > 0
end

local function lost_what_was_seen()
  if seen_epoch ~= state.epoch then return seen_epoch > state.epoch end
  return lacks(INVALIDATIONS, seen_fence, state.fence) or lacks(CHANGES, seen_revision, state.revision)
end

local function server_fact(section, fact)
  local info = redis.pcall('INFO', section)
  return type(info) == 'string' and string.match(info, fact .. ':([%w-]+)')
end

-- Data that another server process wrote may lack the last invalidations, unless it came from a log
-- of every write. A server that was a replica has a second offset, and its data came by replication.
local function check_server()
  local server, writer = server_fact('server', 'run_id'), call('HGET', STATE, 'server')
  local new = server ~= writer
  if not server then new = not writer or (sign_of_restart == 'no script' and not READ_ONLY) end
  if not new then return end
  local behind = writer and not (logs_every_write == 1
    and (server_fact('replication', 'second_repl_offset') or '-1') == '-1')
  if READ_ONLY then
    state.in_doubt = behind
    return
  end
  if behind then begin_epoch('rolled back') end
  call('HDEL', STATE, 'server')
  call('HSET', STATE, 'server', server or 'unknown')
end

local function trim_withdrawals()
  local count = call('ZLEXCOUNT', INDEX, '(w', '+')
  if count > WITHDRAWALS_KEPT then call('ZREMRANGEBYRANK', INDEX, -count, -WITHDRAWALS_KEPT - 1) end
end

local function reply(loss, result)
  local withdrawals = seen_revision == state.revision and ''
    or table.concat(scan('w', seen_withdrawal), ' ')
  return {state.epoch, state.fence, state.revision, withdrawals, loss, withdrew, result or false}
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
  check_server()
elseif sign_of_restart ~= '' or READ_ONLY then
  check_server()
end
if lost_what_was_seen() then
  if READ_ONLY then return redis.error_reply('ROLLED BACK') end
  begin_epoch('rolled back')
end
if seen_epoch ~= state.epoch then return reply(call('HGET', STATE, 'cause')) end

if reads[name] or READ_ONLY then return reply(false, (reads[name] or removals[name])()) end
if additions[name] then call('HSET', STATE, 'format', state.format) else call('HDEL', STATE, '') end
catch_up_with_time()
local result = (additions[name] or removals[name])()
call('ZREMRANGEBYRANK', CHANGES, 0, -CHANGES_KEPT - 2)
if withdrew then trim_withdrawals() end
save_state()
return reply(false, result)
