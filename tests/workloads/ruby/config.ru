# A small site, one of whose handlers is slow.
require "erb"
require "json"
require "rack"

class Shop
  ERB.new("<ul><% items.each do |item| %><li><%= ERB::Util.h(item) %></li><% end %></ul>")
     .def_method(self, "page(items)", "page.erb")

  def call(env)
    items = Array.new(20) { |number| "#{Rack::Request.new(env).params["q"]} & #{number}" }
    [200, { "Content-Type" => "text/html" }, [page(items), JSON.generate(total: slow_total(30_000))]]
  end

  def slow_total(rounds)
    total = 0
    total = (total * 31 + rounds) & 0xffff while (rounds -= 1) > 0
    total
  end
end

use Rack::Runtime
use Rack::ETag
use Rack::Lint
run Shop.new
