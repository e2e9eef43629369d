@echo off
rem A stand-in. Like the real one, it reports a missing toolset and still exits 0.
rem cmd splits "-vcvars_ver=14.44" at the equals sign, so the version is the third argument.
set "VCToolsVersion=%3"
set "VCToolsInstallDir=%~dp0..\..\Tools\MSVC\%3\"
if not exist "%VCToolsInstallDir%include\cmath" goto missing
set "VSCMD_ARG_TGT_ARCH=%1"
set "VCToolsRedistDir=%~dp0..\..\Redist\MSVC\"
set "INCLUDE=%VCToolsInstallDir%include"
set "LIB=%VCToolsInstallDir%lib\x64"
rem The Windows SDK's rc and mt cannot be had, so nothing gets a manifest.
set "LDFLAGS=/MANIFEST:NO"
set "PATH=%VCToolsInstallDir%bin\Hostx64\x64;%PATH%"
rem Like the real one, it does not count a missing Windows SDK as an error.
if not exist "%~dp0..\..\..\Kit\include" goto done
set "INCLUDE=%INCLUDE%;%~dp0..\..\..\Kit\include"
set "LIB=%LIB%;%~dp0..\..\..\Kit\lib"
set "PATH=%PATH%;%~dp0..\..\..\Kit\bin"
:done
echo [vcvarsall.bat] Environment initialized for: '%1'
exit /b 0
:missing
set VCToolsVersion=
echo [ERROR:vcvars.bat] Toolset directory for version '%3' was not found.
exit /b 0
