# usage: ruby shapes.rb SHAPE MILLISECONDS [EXTENSION]
#
# Each shape reaches Split.run by another kind of call, until the process has used that much CPU time.

# Spends three quarters of its time under heavy, and the rest under light.
module Split
  def self.cpu_time
    Process.clock_gettime(Process::CLOCK_PROCESS_CPUTIME_ID)
  end

  def self.burn(rounds)
    total = 0
    total = (total * 31 + rounds) & 0xffff while (rounds -= 1) > 0
    total
  end

  def self.heavy(rounds)
    burn(3 * rounds)
  end

  def self.light(rounds)
    burn(rounds)
  end

  def self.run(rounds)
    heavy(rounds)
    light(rounds)
  end
end

class Shapes
  def initialize(milliseconds)
    @deadline = Split.cpu_time + milliseconds / 1000.0
  end

  # The name keeps the start and the end of the process out of what tests count.
  def work
    File.write("/proc/self/comm", "working")
    Split.run(60_000) while Split.cpu_time < @deadline
    File.write("/proc/self/comm", "ending")
  end

  def plain
    work
  end

  def blocks
    { key: 1 }.each_pair do
      "text".sub(/x/) do
        work
        ""
      end
    end
  end

  define_method(:defined) { work }

  # On one line, as versions disagree about where a rescue clause begins.
  def rescued; raise "on purpose"; rescue RuntimeError; defined; end

  def threads
    Array.new(2) { Thread.new { work } }.each(&:join)
  end

  def fibers
    Fiber.new { work }.resume
  end

  def forks
    Process.wait(fork { work })
  end

  def extension
    require ARGV.fetch(2)
    Crossing.down(-> { work })
  end

  def deep(levels = 1000)
    levels.zero? ? work : deep(levels - 1)
  end

  def naps
    30.times { sleep 0.02 }
  end

  def allocates
    Array.new(60) { sleep 0.01; "x" * 1_000_000 }
  end

  7.times { |turn| define_method("turn_#{turn}") { |code, file| eval(code, TOPLEVEL_BINDING, file) } }

  # Defines, runs and frees classes. All the names in a round carry its number, and its caller a remainder of that.
  def churn
    round = 0
    while Split.cpu_time < @deadline
      round += 1
      send("turn_#{round % 7}", <<~CODE, "round_#{round}.rb")
        class Round#{round}
          def self.outer_#{round}; new.inner_#{round}; end
          def inner_#{round}; Split.burn(10_000); end
        end
        Round#{round}.outer_#{round}
      CODE
      Object.send(:remove_const, "Round#{round}")
      GC.start(immediate_sweep: false) if round % 150 == 0
      GC.compact if round % 1000 == 0
    end
  end
end

100.times { Split.run(3) + Split.cpu_time } # So that a JIT has done its own work.
Shapes.new(Integer(ARGV[1])).public_send(ARGV[0])
