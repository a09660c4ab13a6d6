def alternate
  20_000.times.sum { |i| i % 7 }
  sleep 0.05
end

File.write("rb.ready", "")
loop { alternate }
