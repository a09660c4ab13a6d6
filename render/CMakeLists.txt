smolder_module(render USES profile)
smolder_embed(smolder_render svg_script svg_script.js)
