# Keeps the standard library busy until it is killed.
require "json"
require "rdoc"

text = File.read(RDoc::Markup.instance_method(:convert).source_location[0]).gsub(/^# ?/, "")
loop do
  words = RDoc::Markup::ToHtml.new(RDoc::Options.new).convert(text).split
  JSON.parse(JSON.generate(words.tally))
  words.sort { |left, right| left <=> right }
end
