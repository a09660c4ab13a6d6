// usage: node web.cjs PORT
// An Express application with one handler that is much too slow.
const express = require("express");

function slowChecksum(text) {
    let sum = 0;
    for (let i = 0; i < 20000; i++) sum = (sum * 31 + text.charCodeAt(i % text.length)) % 1000003;
    return sum;
}

function index(request, response) {
    response.json({sum: slowChecksum(request.url + request.headers.host), query: request.query});
}

express().use(express.json()).get("/", index).listen(Number(process.argv[2]), "127.0.0.1");
