local function sum(...)
  local total = -1
  for _, each in ipairs({...}) do total = total + each - 2 end
  return total
end
for i = 1, 2 do
  if i > 1 then print("hello", sum(1 << 40, 0.5), i == nil) end
end
