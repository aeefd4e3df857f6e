"""Forwarding to the hosts in `sandbox.network`, as an ordinary HTTP proxy does."""

import asyncio
from contextlib import closing, suppress

import aiohttp
from aiohttp import web
from yarl import URL

from loopd.steps.proxy.access import ProxyAccess
from loopd.steps.proxy.transport import HOP_HEADERS, client, refusal, without


async def forward(access: ProxyAccess, request: web.BaseRequest) -> web.StreamResponse:
    is_tunnel = request.method == "CONNECT"
    url = URL(f"https://{request.raw_path}" if is_tunnel else request.raw_path)
    host = url.raw_host
    port = url.port
    if not (host and port and access.admits(host, port)):
        return refusal(403, f"{host}:{port} is not in sandbox.network. Add it there.")
    try:
        if is_tunnel:
            return await _tunnel(request, host, port)
        return await _fetch(request, url)
    except (OSError, aiohttp.ClientError) as error:
        return refusal(502, f"{host} cannot be reached: {error}")


async def _fetch(request: web.BaseRequest, url: URL) -> web.StreamResponse:
    async with client().request(
        request.method,
        url,
        data=request.content if request.body_exists else None,
        headers=without(request.headers, HOP_HEADERS),
        allow_redirects=False,
        auto_decompress=False,
        skip_auto_headers=["accept-encoding"],
    ) as reply:
        headers = without(reply.headers, HOP_HEADERS)
        response = web.StreamResponse(status=reply.status, headers=headers)
        await response.prepare(request)
        async for chunk in reply.content.iter_any():
            await response.write(chunk)
        return response


async def _tunnel(request: web.BaseRequest, host: str, port: int) -> web.StreamResponse:
    host_reader, host_writer = await asyncio.open_connection(host, port)
    with closing(host_writer):
        # aiohttp serves no tunnels, so the connection is taken from it.
        assert request.transport
        request.transport.pause_reading()
        connection = request.transport.get_extra_info("socket").dup()
        step_reader, step_writer = await asyncio.open_connection(sock=connection)
        with closing(step_writer), closing(request.transport):
            step_writer.write(b"HTTP/1.1 200 OK\r\n\r\n")
            await asyncio.gather(
                _copy(step_reader, host_writer),
                _copy(host_reader, step_writer),
            )
    return web.Response()


async def _copy(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
    with suppress(OSError):
        while chunk := await reader.read(1 << 16):
            writer.write(chunk)
            await writer.drain()
    with suppress(OSError):
        writer.write_eof()
