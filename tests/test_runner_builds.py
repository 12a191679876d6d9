"""The cross-built runners, as their targets' program loaders would see them."""

import io
import struct

import pytest
from elftools.elf.elffile import ELFFile

from scripts import runners

ANDROID = {
    "android-arm64-v8a": ("EM_AARCH64", 64, "/system/bin/linker64"),
    "android-armeabi-v7a": ("EM_ARM", 32, "/system/bin/linker"),
    "android-x86_64": ("EM_X86_64", 64, "/system/bin/linker64"),
}
# Listed apart from the build, whose stub libraries would accept any name.
BIONIC_EXPORTS = """
    __errno __libc_init alarm clock_gettime close dlopen dlsym dup dup2 memchr memcmp memcpy memset
    open pthread_attr_destroy pthread_attr_init pthread_attr_setstacksize pthread_create
    pthread_join read signal strchr strcmp strlen vsnprintf write
    getpid ioctl mmap munmap strerror
"""


def contents(target):
    runners.build([target])
    return runners.runner_path(target).read_bytes()


def elf(target):
    return ELFFile(io.BytesIO(contents(target)))


@pytest.mark.parametrize("target", ANDROID)
def test_androids_linker_would_accept_the_headers(target):
    file = elf(target)
    (interpreter,) = file.iter_segments("PT_INTERP")
    assert (file["e_machine"], file.elfclass, interpreter.get_interp_name()) == ANDROID[target]
    (dynamic,) = file.iter_segments("PT_DYNAMIC")
    (flags,) = dynamic.iter_tags("DT_FLAGS_1")
    assert file["e_type"] == "ET_DYN"
    assert flags["d_val"] & 0x08000000, "not marked as a position-independent executable"
    assert not [*file.iter_segments("PT_TLS"), *dynamic.iter_tags("DT_TEXTREL")]

    loads = list(file.iter_segments("PT_LOAD"))
    assert {segment["p_align"] for segment in loads} == {16384}
    (relro,) = file.iter_segments("PT_GNU_RELRO")
    assert (relro["p_vaddr"] + relro["p_memsz"]) % 16384 == 0
    (code,) = (segment for segment in loads if segment["p_flags"] & 1)
    assert not code["p_flags"] & 2, "the code is writable"
    assert 0 <= file["e_entry"] - code["p_vaddr"] < code["p_memsz"]


@pytest.mark.parametrize("target", ANDROID)
def test_the_android_runner_imports_only_what_android_has(target):
    file = elf(target)
    (dynamic,) = file.iter_segments("PT_DYNAMIC")
    assert {tag.needed for tag in dynamic.iter_tags("DT_NEEDED")} == {"libc.so", "libdl.so"}
    symbols = file.get_section_by_name(".dynsym").iter_symbols()
    imports = {symbol.name for symbol in symbols if symbol["st_shndx"] == "SHN_UNDEF"} - {""}
    assert {"__libc_init", "dlopen"} <= imports <= set(BIONIC_EXPORTS.split())


@pytest.mark.parametrize("machine", ["x86_64", "aarch64"])
def test_the_linux_runner_needs_only_an_old_glibc(machine):
    file = elf(f"linux-{machine}")
    assert file["e_machine"] == f"EM_{machine.upper()}"
    needs = file.get_section_by_name(".gnu.version_r").iter_versions()
    versions = [each.name.removeprefix("GLIBC_") for _, named in needs for each in named]
    assert max(tuple(map(int, version.split("."))) for version in versions) <= (2, 17)


def test_the_windows_runner_is_a_64_bit_console_program():
    data = contents("windows-x86_64")
    (header,) = struct.unpack_from("<I", data, 0x3C)
    signature, machine, subsystem = struct.unpack_from("<4sH86xH", data, header)
    assert (signature, machine, subsystem) == (b"PE\0\0", 0x8664, 3)


def test_the_macos_runner_is_signed_as_apple_silicon_requires():
    data = contents("macos-arm64")
    magic, processor, _, _, count = struct.unpack_from("<5I", data)
    commands, offset = [], 32
    for _ in range(count):
        command, size = struct.unpack_from("<2I", data, offset)
        commands.append(command)
        offset += size
    code_signature = 0x1D
    assert (magic, processor) == (0xFEEDFACF, 0x0100000C)
    assert code_signature in commands
