"""The format of a file by its first bytes, for choosing a decoder and for naming a file that has none."""

import re

HEADER_BYTES = 1024
_SIGNATURES = {
    "DICOM": rb".{128}DICM",  # first, because its preamble may be a TIFF header
    "JPEG": rb"\xff\xd8\xff",
    "PNG": rb"\x89PNG",
    "TIFF": rb"II[*+]\0|MM\0[*+]",
    "GIF": rb"GIF8[79]a",
    "WEBP": rb"RIFF....WEBP",
    "BMP": rb"BM....\0\0\0\0",
    "AVIF": rb"....ftypavi[fs]",
    "HEIF": rb"....ftyp(hei[cxms]|hev[cxms]|m[is]f1)",
    "JPEG 2000": rb"\0\0\0\x0cjP  |\xff\x4f\xff\x51",
    "JPEG XL": rb"\0\0\0\x0cJXL |\xff\x0a",
    "OpenEXR": rb"v/1\x01",
    "Radiance HDR": rb"#\?(RADIANCE|RGBE)",
    "Netpbm": rb"P[1-7Ff]\s+[#\d]",
    "Photoshop": rb"8BPS",
    "FITS": rb"SIMPLE  =",
    "DICOM without a file header": rb"[\x02\x08]\0[\0-\x16]\0([A-Z]{2}|.\0\0\0)|\0\x08\0[\0-\x16][A-Z]{2}",
    "NIfTI": rb".{344}n[+i]1\0|....n[+i]2\0",
    "NRRD": rb"NRRD000",
    "NumPy": rb"\x93NUMPY",
    "HDF5": rb"\x89HDF\r\n",
    "PDF": rb"%PDF-",
    "HTML": rb"(?i:\s*<(!doctype html|html))",
    "SVG": rb"\s*(<[?!].*)?<svg",
    "MP4": rb"....ftyp(isom|mp4|qt  )",
    "ZIP": rb"PK\x03\x04",
    "gzip": rb"\x1f\x8b\x08",
    "Git LFS pointer": rb"version https://git-lfs",
}


def identify_format(data: bytes) -> str | None:
    header = data[:HEADER_BYTES]
    return next((name for name, pattern in _SIGNATURES.items() if re.match(pattern, header, re.DOTALL)), None)
